"""`crabmap study`: which network and which enhancement hold up in new water. See docs/study.md."""
