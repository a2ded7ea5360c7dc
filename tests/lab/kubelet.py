"""What a kubelet gives a container that runs as a process: an address, its variables, and its ConfigMaps' files."""

import re
import uuid


def address_of(pod):
    """On loopback, and its own even among labs that run side by side."""
    return "127." + ".".join(str(1 + byte % 254) for byte in uuid.UUID(pod["metadata"]["uid"]).bytes[:3])


def variables_of(pod, container):
    fields = {"status.podIP": address_of(pod)}
    return {
        each["name"]: each["value"] if "value" in each else fields[each["valueFrom"]["fieldRef"]["fieldPath"]]
        for each in container.get("env", [])
    }


def expanded(argument, variables):
    return re.sub(r"\$\$|\$\((\w+)\)", lambda found: variables.get(found[1], found[0]) if found[1] else "$", argument)


def mount_config_maps(plane, pod, container, root):
    """Under `root`, as they are now. Returns the paths at which the container expects them."""
    volumes = {
        each["name"]: each["configMap"]["name"] for each in pod["spec"].get("volumes", []) if "configMap" in each
    }
    mounts = {
        each["mountPath"]: volumes[each["name"]]
        for each in container.get("volumeMounts", [])
        if each["name"] in volumes
    }
    for path, name in mounts.items():
        (folder := root / path.lstrip("/")).mkdir(parents=True, exist_ok=True)
        config_map = plane.get(f"/api/v1/namespaces/{pod['metadata']['namespace']}/configmaps/{name}")
        for key, text in config_map["data"].items():
            (folder / key).write_text(text)
    return list(mounts)
