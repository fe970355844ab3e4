//! Profile file formats, and their detection by content.
