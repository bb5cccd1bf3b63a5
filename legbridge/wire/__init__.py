"""The Go2's messages as bytes in and bytes out."""
