"""Works out from the model what a team may do without giving up its requirements."""
