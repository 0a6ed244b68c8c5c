from arena.runlog.history import iter_saved_debates
from arena.runlog.store import LogWriter
from tests.runlog.factories import create_turn_event, write_log


def test_listing_skips_benchmarks_empty_debates_and_corrupt_logs():
    expected_path = write_log(create_turn_event("Hello", 2))
    write_log(create_turn_event("Hello", 2), task="mmlu")
    write_log().with_name("broken.jsonl").write_text("{oops\n")
    assert [debate.path for debate in iter_saved_debates()] == [expected_path]


def test_search_requires_every_word_and_ignores_case_and_order():
    write_log(create_turn_event("The AORTA [x]", 2))
    (debate,) = iter_saved_debates()
    assert debate.matches_query("aorta about [x]") and not debate.matches_query("aorta vein")


def test_only_a_modified_log_is_reloaded():
    paths = [write_log(create_turn_event("Hello", 2)) for _ in range(2)]
    first_listing = {debate.path: debate for debate in iter_saved_debates()}
    writer = LogWriter(paths[0])
    writer.append(create_turn_event("Again", 4, round=2))
    writer.close()
    second_listing = {debate.path: debate for debate in iter_saved_debates(first_listing.values())}
    assert second_listing[paths[0]].matches_query("again")
    assert second_listing[paths[1]] is first_listing[paths[1]]
