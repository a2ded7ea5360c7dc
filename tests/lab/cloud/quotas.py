"""EC2's quotas in Service Quotas, which moto lacks."""

from tests.lab.cloud.replies import json_reply

TARGET = "ServiceQuotasV20190624."


class Quotas:
    def __init__(self):
        self.values = {}
        """By quota code. The caller has no right to read any other."""

    def answer(self, asked):
        if (code := asked.get("QuotaCode")) not in self.values:
            message = "User is not authorized to perform: servicequotas:GetServiceQuota"
            return json_reply({"Message": message}, 400, "AccessDeniedException")
        quota = {"ServiceCode": "ec2", "QuotaCode": code, "QuotaArn": f"arn:aws:servicequotas:::ec2/{code}"}
        return json_reply({"Quota": {**quota, "Value": self.values[code], "Adjustable": True}})
