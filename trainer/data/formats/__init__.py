"""One reader per label format. Each turns a folder into `LabelEntry` rows, and notes what is wrong as it goes."""
