"""The processes of `signoff serve`: their sockets, background jobs, reloads and logs."""
