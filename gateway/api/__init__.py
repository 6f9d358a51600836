"""Each method's parameters and reply, declared once for every transport."""
