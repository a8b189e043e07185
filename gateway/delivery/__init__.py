"""Background work that hands things to the outside: approved actions, notices, callbacks and sent copies."""
