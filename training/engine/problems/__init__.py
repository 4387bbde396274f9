"""What a network can be taught: its inputs, head, loss and scores. One file for each."""
