import re

from made_up_judge import finished, taking

from lanewise.report.campaign import page
from lanewise.report.campaign.text import history_text
from lanewise.results.campaigns import Exchange, Proposal


def test_the_winners_keep_the_first_lane_and_the_rest_branch_off(store):
    parents = {3: 2, 4: 2, 6: 1}
    times_us = {2: 120, 3: 110, 4: 0, 5: 50, 6: 130, 7: 25}
    proposals = [Proposal(taking(it), parent=parents.get(at)) for at, it in times_us.items()]
    nodes = page.tree(finished(taking(100), *proposals))
    rows = [(it.attempt.number, it.lane, sorted(it.passing)) for it in nodes]
    assert rows == [
        (1, 0, []),
        (2, 1, [0]),
        (3, 2, [0, 1]),
        (4, 2, [0]),
        (6, 1, [0]),
        (5, 0, []),
        (7, 0, []),
    ]


def test_a_models_text_stays_text(store):
    markup = '"><script>alert(1)</script>\x1b[2J'
    exchange = Exchange(markup, ({"role": markup, "content": markup},), markup)
    proposal = Proposal(taking(50) + markup, markup, author=markup, exchanges=(exchange,))
    history = finished(taking(100), proposal, Proposal(None, pruned=markup))
    html = page.page_html(history)
    assert "<script" not in html and "&lt;script" in html
    assert "\x1b" not in html + history_text(history)


def test_a_long_campaign_keeps_every_row_and_its_winners_details(store, monkeypatch):
    monkeypatch.setattr(page, "MOST_DETAIL", 1)
    html = page.page_html(finished(taking(100), taking(120), taking(50)))
    assert re.findall(r'id="attempt-(\d)"', html) == ["1", "2", "3"]
    assert re.findall(r"--attempt (\d)", html) == ["2"]
