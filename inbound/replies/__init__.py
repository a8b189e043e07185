"""What kind of mail it is, the writer's own words, and the answer."""
