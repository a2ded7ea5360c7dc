"""Checking a cluster for mistakes: gather the evidence, live or from a snapshot, and hold each rule against it."""

from eks_spot.doctor.checks import RULE_IDS, diagnose
from eks_spot.doctor.examination import EXAMINATION_FILE, Examination
from eks_spot.doctor.examining import examine, live_evidence
from eks_spot.doctor.saved import saved_evidence

__all__ = ["EXAMINATION_FILE", "RULE_IDS", "Examination", "diagnose", "examine", "live_evidence", "saved_evidence"]
