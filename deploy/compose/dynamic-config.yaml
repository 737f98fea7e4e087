# The server needs this file, and sparkdag needs no setting changed in it.
{}
