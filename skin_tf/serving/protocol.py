"""The JSON of TF Serving's REST API, for signatures with one string input. No TensorFlow."""

import base64
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from skin_tf.data.limits import MAX_CASE_CHARACTERS, MAX_DOCUMENT_CHARACTERS, MAX_ROW_COMMAS
from skin_tf.errors import UserError

DEFAULT_SIGNATURE = "serving_default"
MAX_INSTANCES = 4_096
MAX_STRINGS = 1_000_000

Instance = tuple[bytes, ...]  # One text, or a patient's notes.
Answer = dict[str, Any]  # One instance's part of each output.


@dataclass(frozen=True, eq=False)
class Signature:
    """One way to call a model.

    Attributes:
        rank: 1 for `string[batch]`, 2 for `string[batch, n]`.
        run: Maps an array of bytes to batch-first arrays. Raises `UserError` if it refuses the input.
        definition: Its `SignatureDef`, as JSON.
    """

    input_name: str
    rank: int
    run: Callable[[np.ndarray], Mapping[str, np.ndarray]]
    definition: dict[str, Any]

    def answer(self, instances: Sequence[Instance]) -> list[Answer]:
        batch = np.full((len(instances), max(map(len, instances))), b"", object)
        for row, instance in enumerate(instances):
            batch[row, : len(instance)] = instance
        outputs = self.run(batch[:, 0] if self.rank == 1 else batch)
        rows = zip(*(values.tolist() for values in outputs.values()), strict=True)
        return [dict(zip(outputs, row, strict=True)) for row in rows]


@dataclass(frozen=True)
class PredictRequest:
    signature: Signature
    instances: list[Instance]
    in_rows: bool


def parse_request(body: bytes, signatures: Mapping[str, Signature]) -> PredictRequest:
    """Raises `UserError`, whose message quotes nothing of the request."""
    request = _parse_json(body)
    if not isinstance(request, dict) or ("instances" in request) == ("inputs" in request):
        raise UserError("The request must be a JSON object with either 'instances' or 'inputs', not both.")
    name = request.get("signature_name", "")
    if not isinstance(name, str) or (signature := signatures.get(name or DEFAULT_SIGNATURE)) is None:
        raise UserError(f"Serving signature not found. 'signature_name' may be: {', '.join(signatures)}.")

    key = "instances" if "instances" in request else "inputs"
    values = request[key]
    if key == "inputs" and isinstance(values, dict):  # TF Serving ignores other keys here, not in rows.
        if signature.input_name not in values:
            raise UserError(f"'inputs' must name the input '{signature.input_name}'.")
        values = values[signature.input_name]
    if not isinstance(values, list) or not values:
        raise UserError(f"'{key}' must hold a list with at least one value.")
    if len(values) > MAX_INSTANCES:
        raise UserError(f"The request is over the limit of {MAX_INSTANCES:,} instances. Send it in parts.")
    if key == "instances":
        values = [_unnamed(value, signature, f"instances[{row}]") for row, value in enumerate(values)]
    if signature.rank == 1:
        values = [[value] for value in values]
    elif not all(isinstance(value, list) and value and len(value) == len(values[0]) for value in values):
        raise UserError(f"'{signature.input_name}' takes lists of one length. Pad the shorter with \"\".")
    if len(values) * len(values[0]) > MAX_STRINGS:
        raise UserError(f"The request is over the limit of {MAX_STRINGS:,} strings. Send it in parts.")
    limit = MAX_DOCUMENT_CHARACTERS if signature.rank == 1 else MAX_CASE_CHARACTERS
    instances = [_instance(strings, limit, f"{key}[{row}]") for row, strings in enumerate(values)]
    return PredictRequest(signature, instances, in_rows=key == "instances")


def predict_response(request: PredictRequest, answers: Sequence[Answer]) -> bytes:
    if request.in_rows:
        response: dict[str, Any] = {"predictions": answers}
    else:
        response = {"outputs": {name: [answer[name] for answer in answers] for name in answers[0]}}
    return json.dumps(response, default=lambda string: string.decode(errors="replace")).encode()


def status_response(version: int) -> dict[str, Any]:
    status = {"error_code": "OK", "error_message": ""}
    return {"model_version_status": [{"version": str(version), "state": "AVAILABLE", "status": status}]}


def metadata_response(name: str, version: int, signatures: Mapping[str, Signature]) -> dict[str, Any]:
    definitions = {key: signature.definition for key, signature in signatures.items()}
    return {
        "model_spec": {"name": name, "signature_name": "", "version": str(version)},
        "metadata": {"signature_def": {"signature_def": definitions}},
    }


def _parse_json(body: bytes) -> Any:
    if sum(map(body.count, (b",", b"[", b"{"))) > MAX_ROW_COMMAS:  # A value costs far more than its bytes.
        raise UserError(f"The request is over the limit of {MAX_ROW_COMMAS:,} commas and brackets.")
    try:
        return json.loads(body)
    except json.JSONDecodeError as error:
        raise UserError(f"JSON parse error at character {error.pos}: {error.msg}.") from None
    except UnicodeDecodeError:
        raise UserError('JSON parse error: not UTF-8. Send other bytes as {"b64": "..."}.') from None
    except (ValueError, RecursionError):
        raise UserError("JSON parse error: a number is too long, or values are nested too deep.") from None


def _unnamed(value: Any, signature: Signature, where: str) -> Any:
    """The only input's value, which may or may not come under its name."""
    if not isinstance(value, dict) or value.keys() == {"b64"}:
        return value
    if value.keys() != {signature.input_name}:
        raise UserError(f"{where} must name one input, '{signature.input_name}'.")
    return value[signature.input_name]


def _instance(values: list[Any], limit: int, where: str) -> Instance:
    strings = tuple(_string(value, where) for value in values)
    if sum(map(len, strings)) > limit:  # Only then is it worth counting characters.
        characters = sum(len(string.decode(errors="replace")) for string in strings)
        if characters > limit:
            raise UserError(f"{where} is over the limit of {limit:,} characters.")
    return strings


def _string(value: Any, where: str) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="replace")  # A lone surrogate becomes one `?`, as in `predict`.
    if not isinstance(value, dict) or value.keys() != {"b64"}:
        raise UserError(f'{where} holds something other than a string or {{"b64": "..."}}.')
    try:
        digits = "".join(value["b64"].split())  # As in TF Serving, it may be wrapped, or lack its padding.
        return base64.b64decode(digits + "=" * (-len(digits) % 4), validate=True)
    except (ValueError, AttributeError):
        raise UserError(f"{where} is not valid base64.") from None
