"""All that researchers see: plain Django pages, and the sockets that keep them current."""
