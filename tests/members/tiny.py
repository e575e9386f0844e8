"""A small made-up corpus, and encoders small enough to train in a second."""

import itertools
import string

from vermeil import Corpus, Document, Span

PEOPLE = ["Ada", "Grace Hopper", "Alan", "Mary Anning"]
PLACES = ["Leeds", "New York", "Oslo"]
FRAMES = ["{} left {}.", "Yesterday {} flew to {} again.", "We met {} in {}."]
NO_GOLD = Corpus.of([])


def marked(frame, person, place):
    text = frame.format(person, place)
    spans = [(text.index(name), name, label) for name, label in ((person, "PER"), (place, "LOC"))]
    return Document(text, [Span(at, at + len(name), label) for at, name, label in spans])


GOLD = Corpus.of(itertools.starmap(marked, itertools.product(FRAMES, PEOPLE, PLACES)))


def found(layer, least=0.5):
    """Per document, the text and label of each likely span, or None if it is not annotated."""
    return [
        None
        if doc.spans is None
        else [(doc.covered(s), s.label) for s in doc.spans if s.score is None or s.score > least]
        for doc in layer
    ]


def save_tiny_encoder(folder, architecture="bert"):
    """A randomly initialised encoder with 32 positions. `roberta` has a byte-level tokeniser."""
    import torch
    import transformers

    words = sorted({word.strip(".") for text in GOLD.texts for word in text.split()})
    if architecture == "roberta":
        tokenizer = transformers.RobertaTokenizer().train_new_from_iterator(GOLD.texts, 330)
    else:
        letters = string.ascii_letters + string.digits
        pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *words, *letters, *".,[]"]
        pieces += [f"##{letter}" for letter in letters]
        vocabulary = {piece: number for number, piece in enumerate(dict.fromkeys(pieces))}
        tokenizer = transformers.BertTokenizer(vocab=vocabulary, do_lower_case=False)
    sizes = {"intermediate_size": 64, "max_position_embeddings": 32}
    config = transformers.AutoConfig.for_model(
        architecture,
        vocab_size=len(tokenizer),
        hidden_size=32,
        num_hidden_layers=2,
        num_attention_heads=2,
        pad_token_id=tokenizer.pad_token_id,
        **({"d_inner": 64, "d_head": 16} if architecture == "xlnet" else sizes),
    )
    torch.manual_seed(0)
    transformers.AutoModel.from_config(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
