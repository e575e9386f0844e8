"""Opening input files and writing output files safely, whatever their format."""
