"""Settings, as pydantic models. `streamal.config.settings` joins the groups and loads them."""
