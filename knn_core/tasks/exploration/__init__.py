"""Views of the data and the model: column profiles, decision surfaces and learned weights."""
