import csv
import subprocess
import sys
from collections import Counter

import pytest

from arena.datasets.mmlu import load_mmlu, load_training_questions
from arena.schema.subjects import GROUP_BY_SUBJECT
from arena.system.errors import InputError


def write_mmlu_csv(data_dir, split_directory, subject, rows):
    path = data_dir / "mmlu" / split_directory / f"{subject}_{split_directory}.csv"
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def create_row(text):
    return [text, "None", "007", "two\nlines", "NA", "B"]


@pytest.fixture
def mock_data_dir(tmp_path):
    write_mmlu_csv(tmp_path, "test", "virology", [create_row("Spike?")])
    write_mmlu_csv(tmp_path, "test", "astronomy", [create_row("Moon?"), create_row("Sun?")])
    write_mmlu_csv(
        tmp_path,
        "val",
        "astronomy",
        [create_row("the  MOON?"), create_row(" moon? "), create_row("Mars?")],
    )
    write_mmlu_csv(tmp_path, "dev", "astronomy", [create_row("Mars?"), create_row("Venus?")])
    write_mmlu_csv(tmp_path, "auxiliary_train", "arc", [create_row("Sun?"), create_row("Rain?")])
    return tmp_path


def test_questions_are_ordered_by_subject_and_row_with_text_preserved(mock_data_dir):
    questions = load_mmlu(data_dir=mock_data_dir)
    assert [question.id for question in questions] == [
        "astronomy/test/0",
        "astronomy/test/1",
        "virology/test/0",
    ]
    assert questions[0].choices == ("None", "007", "two\nlines", "NA")
    assert (questions[0].target, questions[0].subject) == ("B", "astronomy")


def test_val_is_alias_of_validation_split(mock_data_dir):
    assert load_mmlu("val", data_dir=mock_data_dir)[0].id == "astronomy/validation/0"


def test_subject_filter_preserves_question_ids(mock_data_dir):
    assert (
        load_mmlu(subjects=["Virology"], data_dir=mock_data_dir)
        == load_mmlu(data_dir=mock_data_dir)[2:]
    )


def test_training_questions_exclude_test_split_and_duplicates(mock_data_dir):
    assert [question.text for question in load_training_questions(mock_data_dir)] == [
        "the  MOON?",
        "Mars?",
        "Venus?",
    ]
    auxiliary_questions = load_training_questions(mock_data_dir, auxiliary=True)
    assert [question.text for question in auxiliary_questions] == ["Rain?"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"subjects": ["anatomi"]}, "Did you mean 'anatomy'"),
        ({"split": "tset"}, "Did you mean 'test'"),
        ({"subjects": ["anatomy"]}, "Cannot read .*anatomy_test.csv"),
        ({"split": "auxiliary_train", "subjects": ["anatomy"]}, "has no subjects"),
    ],
)
def test_load_mmlu_rejects_invalid_arguments(mock_data_dir, arguments, message):
    with pytest.raises(InputError, match=message):
        load_mmlu(data_dir=mock_data_dir, **arguments)


def test_missing_files_error_shows_expected_path(tmp_path):
    with pytest.raises(InputError, match=r"mmlu/test/anatomy_test\.csv"):
        load_mmlu(data_dir=tmp_path)


def test_malformed_row_error_includes_line_number(mock_data_dir):
    write_mmlu_csv(mock_data_dir, "test", "anatomy", [["Bone?", "a", "b", "B"]])
    with pytest.raises(InputError, match=r"anatomy_test\.csv, line 1"):
        load_mmlu(data_dir=mock_data_dir)


def test_local_files_do_not_import_datasets_library(mock_data_dir):
    script = (
        "import sys; from arena.datasets.mmlu import load_mmlu; load_mmlu(data_dir=sys.argv[1]);"
        "sys.exit('datasets' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script, mock_data_dir]).returncode == 0


def test_group_sizes_match_published_counts(data_dir):
    group_sizes = Counter(
        GROUP_BY_SUBJECT[question.subject] for question in load_mmlu(data_dir=data_dir)
    )
    assert group_sizes == {"STEM": 3018, "humanities": 4705, "social sciences": 3077, "other": 3242}
    assert len(load_mmlu(subjects=["social-sciences"], data_dir=data_dir)) == 3077
