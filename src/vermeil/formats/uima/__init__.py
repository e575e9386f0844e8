"""UIMA's documents as INCEpTION and DKPro save them: XMI, CAS JSON and WebAnno TSV 3.

Each reader lists a file's annotations, and `cas` chooses the spans among them. `inception` finds
the files of an exported project, and their annotators.
"""
