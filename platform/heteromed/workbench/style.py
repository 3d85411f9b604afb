"""Browser's style: a colour and a readable caption for each label."""

from heteromed_cypher.schema import CANDIDATE_METAPATHS, KINDS, Metapath

_COLOURS = (
    "#57C7E3", "#FFC454", "#8DCC93", "#D9C8AE", "#ECB5C9", "#C4B7E6", "#A5D8C8", "#E3D26F", "#F79767", "#C990C0",
    "#F16667", "#8FB4EA", "#B5C96A", "#E8A3A0", "#DDA7E8", "#A5ABB6", "#BFC7D5", "#CDB79E", "#9FD0D6",
)  # fmt: skip
_GREY = "#A5ABB6"
_CAPTIONS = {kind.label: "{name}" for kind in KINDS.values()} | {
    "Diagnosis": "{code} {name}", "Patient": "{id}", "Stay": "{id}", "Category": "{code} {name}", "Group": "{name}",
    "Model": "{name}", "Metapath": "{name}", "Load": "{dataset}", "Terminology": "{name}",
}  # fmt: skip


def style() -> str:
    """Browser lets the last rule that fits a node win, so the shared labels come first."""
    colours = dict(zip(_CAPTIONS, _COLOURS, strict=True))
    colours = {"Concept": _GREY, "TrainStay": colours["Stay"]} | colours
    captions = {"Concept": "{name}", "TrainStay": "{id}"} | _CAPTIONS
    node = {"border-color": "#5A6070", "text-color-internal": "#111111"}
    rules = {
        "node": {"diameter": "80px", "color": _GREY, "border-width": "1px", "font-size": "10px", **node},
        "relationship": {
            "color": "#7C8491", "shaft-width": "1px", "font-size": "8px", "padding": "3px",
            "text-color-external": "#000000", "text-color-internal": "#FFFFFF", "caption": "'<type>'",
        },
    }  # fmt: skip
    for label, caption in captions.items():
        rules[f"node.{label}"] = {"color": colours[label], **node, "caption": f"'{caption}'"}
    # Browser draws every relationship between the nodes that it shows, and metapaths would hide the rest.
    for name in CANDIDATE_METAPATHS:
        rules[f"relationship.{Metapath.named(name).link}"] = {
            "color": "#E9ECF0",
            "text-color-internal": "#111111",
            "caption": "' '",
        }
    return "".join(
        f"{selector} {{ {' '.join(f'{key}: {value};' for key, value in rule.items())} }}\n"
        for selector, rule in rules.items()
    )
