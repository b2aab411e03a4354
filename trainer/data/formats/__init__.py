"""One reader per label format. Each turns a folder into `Entry` rows, and notes what is wrong as it goes."""
