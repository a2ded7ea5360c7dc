"""Records the public names as they are now, and says which of the recorded ones have gone."""

import sys

from tests.public_names.surface import RECORD, present_names, recorded_names

present = present_names()
sys.stdout.writelines(f"Gone: {name}\n" for name in sorted(recorded_names() - present))
RECORD.write_text("".join(f"{name}\n" for name in sorted(present)), encoding="utf-8")
