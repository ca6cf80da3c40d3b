"""The experiments of the PMSI and PALOC papers, beside their published figures."""
