"""Looking through a labelled folder for wrong labels, duplicates, outliers and confused pairs."""
