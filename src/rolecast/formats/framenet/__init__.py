"""FrameNet XML files and releases."""
