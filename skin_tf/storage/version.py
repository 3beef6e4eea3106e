"""The short name by which a card, a promise and a prediction know their model."""

import hashlib
import json
from typing import Any


def version_of(spec: dict[str, Any], data: dict[str, str], blend: Any) -> str:
    """From the settings, the fingerprints of the data, and the weights of the parts."""
    identity = [spec["config"], data, spec["stages"], blend]
    return hashlib.sha256(json.dumps(identity, sort_keys=True).encode()).hexdigest()[:12]
