"""The presets. Each folder is data; docs/zoo.md has the format."""
