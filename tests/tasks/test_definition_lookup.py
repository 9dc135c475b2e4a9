"""A metric finds its definition through a suffix or an included file."""

from tasks.definitions import definition, definitions


def test_a_suffix_is_explained_after_the_metric_that_it_varies():
    known = definitions("wagering")
    assert definition("wagering", "ece_b") == f"{known['ece']} {known['*_b']}"
    assert definition("wagering", "ece_b_minus_a") == f"{known['ece']} {known['*_b_minus_a']}"
    assert definition("wagering", "excluded_b[reason=invalid_wager]").startswith(known["excluded"])


def test_a_pattern_stands_alone_where_the_rest_is_no_metric():
    assert definition("consistency", "explanation_lost") == definitions("consistency")["*_lost"]


def test_two_tasks_share_an_included_file_and_keep_their_own_metrics():
    assert "t·FN" in definition("pass", "twc") == definition("delegate", "twc")
    assert definition("delegate", "team_gain")
    assert definition("pass", "team_gain") is None
    assert definition("pass", "include") is None
