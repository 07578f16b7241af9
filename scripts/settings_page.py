"""Writes docs/settings.md from the settings themselves: python -m scripts.settings_page"""

from pathlib import Path

from pydantic.fields import FieldInfo

from streamal.config.fields import FieldSettings, InputSettings
from streamal.config.learner import LearnerSettings
from streamal.config.log import KafkaSettings, LogSettings
from streamal.config.settings import LabelerSettings, Settings

PAGE = Path(__file__).parent.parent / "docs" / "settings.md"
GROUPS = {
    "Fields": FieldSettings,
    "Learning and budget": LearnerSettings,
    "Records and files": InputSettings,
    "Kafka": KafkaSettings,
    "Topics and state": LogSettings,
    "Outcomes and a language model": LabelerSettings,
    "HTTP and labeling": Settings,
}
INTRODUCTION = """\
# Settings

Every setting can come from a TOML file or a variable, and the common ones have flags. Flags win
over variables, and variables over the file. An unknown setting or `STREAMAL_*` variable is an
error.

```toml
# streamal run --config streamal.toml, or STREAMAL_CONFIG=streamal.toml
brokers = "kafka-1:9092,kafka-2:9092"
examples_topic = "payments"
budget = "200/day"
classes = ["fraud", "ok"]
```

The variable for `examples_topic` is `STREAMAL_EXAMPLES_TOPIC`. In a variable, write a list as `a,b`
and a table as `a=1,b=2`, or either as JSON. A duration is in seconds, or has a unit: `90s`, `15m`,
`12h`, `7d`.

`model_params` takes the [model's parameters](models.md). Its table `selection` takes the
constants in [`streamal/config/selection.py`](../streamal/config/selection.py), which seldom need
changing.
"""


def default(field: FieldInfo) -> str:
    value = field.get_default(call_default_factory=True)
    if value is None or value in ((), {}, ""):
        return ""
    return f"`{str(value).lower() if isinstance(value, bool) else value}`"


def render() -> str:
    lines, listed = [INTRODUCTION], set()
    for title, group in GROUPS.items():
        lines += [f"## {title}\n", "| Setting | Default | Meaning |", "|---|---|---|"]
        for name, field in group.model_fields.items():
            if name not in listed:
                listed.add(name)
                meaning = field.description.replace("|", r"\|")
                lines.append(f"| `{name}` | {default(field)} | {meaning} |")
        lines.append("")
    return "\n".join(lines)


if __name__ == "__main__":
    PAGE.write_text(render())
