"""Versions and updates of EKS clusters, add-ons and node groups, with EKS's rules on their order."""

import re
import time
import uuid
from typing import NamedTuple

from tests.lab.cloud.replies import json_reply


class Update(NamedTuple):
    at: float
    subject: str
    """The add-on's name, "cluster" or "node group"."""
    asked: dict


class Invalid(Exception):
    def reply(self):
        return json_reply({"message": str(self)}, 400, "InvalidParameterException")


class Updates:
    def __init__(self):
        self.made = []
        self.newest_build = 1
        """Of every add-on. It is the default version."""
        self._by_id = {}

    def default_version(self, kubernetes_version):
        return f"v{kubernetes_version}.0-eksbuild.{self.newest_build}"

    def describe_addon_versions(self, query):
        version = query["kubernetesVersion"]
        compatibility = {"clusterVersion": version, "platformVersions": ["*"], "defaultVersion": True}
        offered = {"addonVersion": self.default_version(version), "compatibilities": [compatibility]}
        return json_reply({"addons": [{"addonName": query["addonName"], "addonVersions": [offered]}]})

    def describe(self, update_id):
        return json_reply({"update": self._by_id[update_id]})

    def upgrade_cluster(self, cluster, asked, node_groups):
        if minor(asked["version"]) != minor(cluster.version) + 1:
            raise Invalid(f"Unsupported Kubernetes minor version update from {cluster.version} to {asked['version']}")
        if any(each.get("version", cluster.version) != cluster.version for each in node_groups):
            raise Invalid(f"Nodegroups must be updated to match cluster version {cluster.version} first")
        cluster.version = asked["version"]
        return self._noted("cluster", asked)

    def configure_cluster(self, cluster, asked):
        cluster.resources_vpc_config |= asked.get("resourcesVpcConfig", {})
        cluster.logging = asked.get("logging", cluster.logging)
        return self._noted("cluster", asked)

    def update_addon(self, cluster, addon, asked):
        check_addon_version(cluster, asked.get("addonVersion", addon["addonVersion"]))
        if asked.get("serviceAccountRoleArn") == "":
            raise Invalid("The serviceAccountRoleArn parameter must not be empty")
        addon |= asked
        return self._noted(addon["addonName"], asked)

    def update_node_group(self, cluster, node_group, asked):
        if asked.get("version", cluster.version) != cluster.version:
            raise Invalid(f"Requested Nodegroup Kubernetes version {asked['version']} is not the cluster's")
        node_group |= {key: asked[key] for key in ("version", "launchTemplate") if key in asked}
        return self._noted("node group", asked)

    def _noted(self, subject, asked):
        self.made.append(Update(time.time(), subject, asked))
        update = {"id": str(uuid.uuid4()), "status": "Successful", "createdAt": time.time(), "params": [], "errors": []}
        self._by_id[update["id"]] = update
        return json_reply({"update": {**update, "status": "InProgress"}})


def check_addon_version(cluster, version):
    """The lab's add-ons are numbered after the Kubernetes version that they need, and last for three."""
    if not 0 <= minor(cluster.version) - minor(version) < 3:
        raise Invalid("Addon version specified is not supported")


def minor(version):
    return int(re.match(r"v?1\.(\d+)", version)[1])
