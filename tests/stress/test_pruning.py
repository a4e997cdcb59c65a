"""Queries run while a prune folds the hosts' files and removes the older half of their records."""

import json
import shutil

from harness.history import backdate, databases, make_history

QUERIES = [["list", "--all"], ["list", "-n", "20"], ["runs"], ["show"], ["groups"], ["metrics"], ["diff"]]


def answer(box, query):
    result = box.spotter(*query, "--json")
    assert (result.status, result.err) == (0, ""), query
    return json.loads(result.out)


def test_queries_lose_nothing_that_a_prune_keeps(box, size, chance):
    overlaps = 0
    while overlaps < size(15, 200):
        shutil.rmtree(box.state, ignore_errors=True)
        make_history(box, incidents=600, hosts=40, seed=chance.randrange(1, 10**6))
        backdate(*databases(box))
        before = {verb[0]: answer(box, verb) for verb in (["list", "--all"], ["runs"], ["show"])}
        seen = []

        prune = box.start(box.stage.spotter, "prune", "--older-than", "20d")
        while prune.popen.poll() is None:
            query = chance.choice(QUERIES)
            seen.append((query, answer(box, query)))
        assert prune.finish().status == 0 and len(databases(box)) == 1

        after = {verb[0]: answer(box, verb) for verb in (["list", "--all"], ["runs"])}
        assert len(after["list"]) < len(before["list"])
        for query, found in seen:
            if query in (["list", "--all"], ["runs"]):
                ids = [{record["id"] for record in records} for records in (after[query[0]], found, before[query[0]])]
                assert ids[0] <= ids[1] <= ids[2] and len(ids[1]) == len(found), query
            elif query == ["show"]:
                assert found == before["show"]
        overlaps += len(seen)
