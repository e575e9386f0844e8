"""The features of the linear taggers: word attributes, templates, and scoring with weights."""
