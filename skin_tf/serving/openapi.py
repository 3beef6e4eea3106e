"""What the server's OpenAPI page says of `:predict`, whose body FastAPI does not parse."""

from typing import Any

_EXAMPLE = "She is independent and happy to be home."
_STRING = {
    "oneOf": [
        {"type": "string"},
        {"type": "object", "properties": {"b64": {"type": "string"}}, "required": ["b64"]},
    ]
}
_INSTANCE = {"oneOf": [_STRING, {"type": "array", "items": _STRING, "description": "A patient's notes."}]}
_NAMED = {"type": "object", "description": "The same, under the input's name: `text` or `notes`."}
_ERRORS = {
    400: "The request is malformed, or a text is too long.",
    401: "The token is missing or wrong.",
    404: "There is no such model or version.",
    413: "The request is too large.",
    503: "The server is overloaded.",
}


def _json(properties: dict[str, Any], **rest: Any) -> dict[str, Any]:
    return {"application/json": {"schema": {"type": "object", "properties": properties}, **rest}}


PREDICT = {
    "requestBody": {
        "required": True,
        "content": _json(
            {
                "signature_name": {"type": "string", "default": "serving_default"},
                "instances": {"type": "array", "items": {"anyOf": [_INSTANCE, _NAMED]}},
                "inputs": {"anyOf": [{"type": "array", "items": _INSTANCE}, _NAMED]},
            },
            examples={
                "Rows": {"value": {"instances": [_EXAMPLE]}},
                "Columns": {"value": {"inputs": {"text": [_EXAMPLE]}}},
                "A patient": {"value": {"signature_name": "notes", "instances": [["Admitted.", _EXAMPLE]]}},
            },
        ),
    },
    "responses": {
        "200": {
            "description": "`predictions` for `instances`, `outputs` for `inputs`. See `/metadata`.",
            "content": _json(
                {"predictions": {"type": "array", "items": {"type": "object"}}, "outputs": {"type": "object"}}
            ),
        },
        **{
            str(status): {"description": meaning, "content": _json({"error": {"type": "string"}})}
            for status, meaning in _ERRORS.items()
        },
    },
}
