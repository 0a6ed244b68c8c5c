"""Synthetic questions and lineups, written to the working directory."""

import json
from pathlib import Path

from tests.pins.server import OVERFLOW_MARKER

CHOICE_QUESTIONS = [
    {
        "id": f"gate-{index}",
        "subject": ("locks", "keys")[index % 2],
        "question": f"Which key opens gate {index} of Vellmar?",
        "choices": ["The brass key", "The glass key", "The iron key"],
        "answer": "ABC"[index % 3],
    }
    for index in range(12)
]
NUMBER_QUESTION = {"id": "towers", "question": "How many towers has Vellmar?", "answer": "12"}
OPEN_QUESTION = {"id": "moat", "question": "Should Vellmar drain its moat?"}
OVERFLOW_QUESTION = CHOICE_QUESTIONS[0] | {"id": "long", "question": f"{OVERFLOW_MARKER}?"}
BIOGRAPHIES = {
    "Ilsa Brandvold": "- Born in Vellmar.\n- Designed the Quill compiler.",
    "Tomo Okarin": "- Proved the ladder lemma.",
    "Rhea Dunmarsh": "- Built the Heron file system.",
}
PERSONAS = [
    {"id": "smith", "name": "The Smith", "role": "a smith", "prompt": "You forge keys."},
    {"id": "mason", "prompt": "You build walls."},
    {"id": "night-guard"},
]
ALL_METHODS = "direct,single,reflect,self-consistency,solo,vote,debate,merged"


def write_questions(questions):
    Path("questions.jsonl").write_text("".join(json.dumps(row) + "\n" for row in questions))
    return "questions.jsonl"


def write_biographies():
    Path("data/biographies").mkdir(parents=True)
    Path("data/biographies/article.json").write_text(json.dumps(BIOGRAPHIES))


def write_yaml(name, document):
    Path(name).write_text(json.dumps(document))  # JSON is valid YAML
    return name


def write_lineup(server, model="full"):
    lineup = {
        "model": f"{server.url}#{model}",
        "personas": PERSONAS,
        "merged": {"model": f"{server.url}#blend"},
    }
    return write_yaml("trio.yaml", lineup)


def get_last_log():
    return max(Path("home/runs").glob("*.jsonl"), key=lambda path: path.stat().st_mtime_ns)


def sort_events(events):
    """Turns and results are logged in completion order, which depends on scheduling."""

    def get_sort_key(event):
        if event["type"] == "turn":
            return 1, json.dumps(event["turn"]["key"])
        return (2, event["question"]) if event["type"] == "result" else (0, "")

    return sorted(events, key=get_sort_key)
