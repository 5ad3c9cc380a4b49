"""Finds code and bytes in text as people paste it: in logs, chats, patches and debugger sessions."""
