"""What softmax and RMSNorm share: both sum a row up, and then scale it."""
