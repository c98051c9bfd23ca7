"""The browser's door: pages, forms and websocket consumers."""
