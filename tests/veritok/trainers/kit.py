"""A tiny language model that notes what it is trained on. Nothing here imports torch before it is called."""

import veritok

LENGTH = 256


def tiny_model(dataset, length=LENGTH):
    from transformers import GPT2Config, GPT2LMHeadModel

    ends = dict.fromkeys(["bos_token_id", "eos_token_id"], 0)
    size = dataset.tokenizer.max_id + 1
    return GPT2LMHeadModel(GPT2Config(vocab_size=size, n_positions=length, n_embd=8, n_layer=1, n_head=1, **ends))


def watch(model):
    """The list to which each sequence is added that the model is trained on."""
    seen = []

    def note(module, _, inputs):
        if module.training:
            seen.extend(inputs["input_ids"].tolist())

    model.register_forward_pre_hook(note, with_kwargs=True)
    return seen


def arguments(folder, **options):
    from transformers import TrainingArguments

    usual = {"per_device_train_batch_size": 4, "use_cpu": True, "disable_tqdm": True, "dataloader_pin_memory": False}
    return TrainingArguments(str(folder), **usual | options)


def epochs(dataset, *numbers, seed=0):
    return [ids.tolist() for epoch in numbers for ids in dataset.sequences(LENGTH, seed=seed, epoch=epoch)]


def ancestry(store, ref):
    """The digests of a checkpoint's ancestors and its own, oldest first."""
    return list(veritok.show(ref, store).training.checkpoints)


def claimed(store, ref):
    """All that a checkpoint and its ancestors say they read, once the audit has passed it."""
    assert veritok.audit(ref, store).ok
    return [ids.tolist() for digest in ancestry(store, ref) for ids in veritok.replay(digest, store)]
