"""A problem's ladder or candidates, checked and then timed beside the peers."""
