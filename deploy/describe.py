"""Generate the Flex Template's metadata: `python -m deploy.describe > deploy/metadata.json`."""

import json
from typing import Any

from coterie.options import DECLARATIONS, describe_option, parse_boolean
from pipeline.options import PARAMETERS


def build_metadata() -> dict[str, Any]:
    image = {
        "name": "sdk_container_image",
        "label": "Worker image",
        "helpText": "The same image as the template's own",
        "isOptional": False,
    }
    return {
        "name": "Coterie",
        "description": "Find groups in interaction logs, window by window, from files or a stream.",
        "parameters": [*map(_describe_parameter, DECLARATIONS), image],
    }


def _describe_parameter(name: str) -> dict[str, Any]:
    declaration, help_text = DECLARATIONS[name], describe_option(name)
    parameter = {
        "name": PARAMETERS[name],
        "label": PARAMETERS[name].replace("_", " ").capitalize(),
        "helpText": help_text[:1].upper() + help_text[1:],
        "isOptional": declaration.group != "required",
    }
    if choices := ("true", "false") if declaration.parse is parse_boolean else declaration.choices:
        parameter["regexes"] = [f"^({'|'.join(choices)})$"]
    return parameter


if __name__ == "__main__":
    print(json.dumps(build_metadata(), indent=2))
