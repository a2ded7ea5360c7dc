"""The content of launch template versions. A snapshot has none, so each has an image of its own unless told."""

import zlib

from tests.lab.cloud.replies import xml_reply


class Templates:
    def __init__(self):
        self._added = {}

    def add(self, template, number, like, tags):
        tagged = {"resourceType": "instance", "tagSet": [{"key": key, "value": value} for key, value in tags.items()]}
        data = {"imageId": self._data(template, like or number)["imageId"]}
        self._added[template, number] = data | ({"tagSpecificationSet": [tagged]} if tags else {})

    def describe_versions(self, query):
        template = query["LaunchTemplateId"]
        numbers = [int(value) for key, value in query.items() if key.startswith("LaunchTemplateVersion.")]
        versions = [
            {"launchTemplateId": template, "versionNumber": each, "launchTemplateData": self._data(template, each)}
            for each in numbers
        ]
        return xml_reply(
            {"DescribeLaunchTemplateVersionsResponse": {"launchTemplateVersionSet": versions}}, item="item"
        )

    def _data(self, template, number):
        return self._added.get((template, number), {"imageId": f"ami-{zlib.crc32(template.encode()):08x}{number:09x}"})
