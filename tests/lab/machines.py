"""Joins each instance to the cluster if it would join on AWS, and deletes the Nodes of those that have ended."""

import base64

import yaml
from moto.ec2.models.instance_types import INSTANCE_TYPES

from tests.lab import bottlerocket, nodeadm
from tests.lab.cloud import auto_scaling, backends
from tests.lab.cloud.eks import takes_access_entries
from tests.lab.cloud.eks_updates import minor
from tests.lab.nodeadm import Kubelet, WouldNotJoin

_EFFECTS = {"NO_SCHEDULE": "NoSchedule", "NO_EXECUTE": "NoExecute", "PREFER_NO_SCHEDULE": "PreferNoSchedule"}


class Machines:
    def __init__(self, cloud, plane, problems):
        self._cloud, self._plane, self._problems = cloud, plane, problems
        self._nodes = {}

    def reconcile(self):
        with self._cloud.lock:
            self._cloud.auto_scaling.reconcile()
            states = {state.instance_id: state for group in auto_scaling.groups() for state in group.instance_states}
            booted = [
                each for key, each in states.items() if each.lifecycle_state == "InService" and key not in self._nodes
            ]
            joining = {state.instance_id: self._node(state) for state in booted}
        for instance_id, node in joining.items():
            self._nodes[instance_id] = node and self._plane.create("/api/v1/nodes", node)["metadata"]["name"]
        for instance_id in self._nodes.keys() - states.keys():
            if name := self._nodes.pop(instance_id):
                self._plane.delete(f"/api/v1/nodes/{name}")

    def _node(self, state):
        group, children = state.auto_scaling_group, self._cloud.eks.children
        template = group.ec2_launch_template.get_version(group.launch_template_version).data
        managed = [each for each in children["node-groups"].values() if group.name == f"eks-{each['nodegroupName']}"]
        image = self._cloud.images.by_id.get(template.get("ImageId"))
        try:
            if missing := {"vpc-cni", "kube-proxy"} - children["addons"].keys():
                raise WouldNotJoin(f"the add-ons {missing} are not installed")
            kubelet = _managed_kubelet(managed[0]) if managed else self._own_kubelet(state, template, image)
        except WouldNotJoin as reason:
            self._problems.append(f"{state.instance_id} of {group.name} did not join: {reason}")
            return None
        if "aws-ebs-csi-driver" in children["addons"]:
            kubelet.labels["topology.ebs.csi.aws.com/zone"] = state.availability_zone
        disks = {each["DeviceName"]: each["Ebs"] for each in template.get("BlockDeviceMappings", [])}
        data_disk = bottlerocket.DATA_DISK if image and image.bottlerocket else "/dev/xvda"
        return nodeadm.node_object(
            kubelet,
            instance_id=state.instance_id,
            instance_type=state.instance_type,
            zone=state.availability_zone,
            disk_gib=int(disks.get(data_disk, {}).get("VolumeSize", 20)),
            offers_gpus=image and image.nvidia and (image.bottlerocket or self._runs_device_plugin(kubelet)),
        )

    def _runs_device_plugin(self, kubelet):
        pods = (each["spec"]["template"]["spec"] for each in self._plane.items("/apis/apps/v1/daemonsets"))
        return any(
            "k8s-device-plugin" in pod["containers"][0]["image"]
            and pod.get("nodeSelector", {}).items() <= kubelet.labels.items()
            for pod in pods
        )

    def _own_kubelet(self, state, template, image):
        system = bottlerocket if image and image.bottlerocket else nodeadm
        told, kubelet = system.read_user_data(base64.b64decode(str(template["UserData"])).decode())
        if not (cluster := backends.eks().clusters.get(told.get("name"))):
            raise WouldNotJoin(f"there is no cluster {told.get('name')}")
        if (
            image
            and image.architecture not in INSTANCE_TYPES[state.instance_type]["ProcessorInfo"]["SupportedArchitectures"]
        ):
            raise WouldNotJoin(f"a {state.instance_type} cannot boot {image.name}")
        if image and minor(image.version) > minor(cluster.version):
            raise WouldNotJoin(f"the kubelet of {image.name} is newer than the control plane")
        truth = {
            "name": cluster.name,
            "apiServerEndpoint": cluster.endpoint,
            "certificateAuthority": cluster.certificate_authority["data"],
            "cidr": cluster.kubernetes_network_config["serviceIpv4Cidr"],
        }
        if told != truth:
            raise WouldNotJoin(f"its user data says {told}, where the cluster is {truth}")
        if not _let_through(cluster) & {*template.get("SecurityGroupIds", [])}:
            raise WouldNotJoin("it has no security group that may reach the API")
        profiles = [
            each
            for each in backends.iam().instance_profiles.values()
            if each.arn == template["IamInstanceProfile"]["Arn"]
        ]
        role = profiles[0].roles[0].arn
        if not takes_access_entries(cluster):
            aws_auth = self._plane.get("/api/v1/namespaces/kube-system/configmaps/aws-auth")
            if role not in [each["rolearn"] for each in yaml.safe_load(aws_auth["data"]["mapRoles"])]:
                raise WouldNotJoin("its role is not in aws-auth")
        elif self._cloud.eks.children["access-entries"].get(role, {}).get("type") != "EC2_LINUX":
            raise WouldNotJoin("its role has no EC2_LINUX access entry")
        return kubelet


def _let_through(cluster):
    """The group that EKS makes, and those that the cluster's other groups let in."""
    network = cluster.resources_vpc_config
    others = map(backends.ec2().get_security_group_from_id, network.get("securityGroupIds") or [])
    sources = (rule.source_group.get("GroupId") for group in others for rule in group.ingress_rules)
    return {network["clusterSecurityGroupId"], *sources}


def _managed_kubelet(node_group):
    taints = [{**taint, "effect": _EFFECTS[taint["effect"]]} for taint in node_group.get("taints", [])]
    labels = {
        "eks.amazonaws.com/nodegroup": node_group["nodegroupName"],
        "eks.amazonaws.com/capacityType": node_group.get("capacityType", "ON_DEMAND"),
    }
    return Kubelet({**node_group.get("labels", {}), **labels}, taints)
