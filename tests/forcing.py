"""Makes an operator take each of its variants in turn, whatever its tables say."""

from lanewise.operators.tables import chosen_by


def each_variant(call):
    """The call's result under every variant that is on offer for it."""
    offered, at = [None], 0

    def choose(entries):
        offered[:] = entries
        return at

    while at < len(offered):
        with chosen_by(choose):
            yield call()
        at += 1
