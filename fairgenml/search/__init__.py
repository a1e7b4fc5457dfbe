"""Internal: the genetic search. `_loop` joins the parts."""
