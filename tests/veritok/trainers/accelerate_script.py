"""An Accelerate loop that stops after so many steps, and notes what each process was trained on."""

import json
import sys
from pathlib import Path

import torch
from accelerate import Accelerator

import veritok
from tests.veritok.trainers.kit import LENGTH, tiny_model, watch

folder, accumulation, steps, *resumed = sys.argv[1:]
accelerator = Accelerator(cpu=True, gradient_accumulation_steps=int(accumulation))
dataset = veritok.open_dataset("stories")
model = tiny_model(dataset)
seen, taken = watch(model), 0
model, optimizer = accelerator.prepare(model, torch.optim.AdamW(model.parameters()))
loader = veritok.Loader(dataset.sequences(LENGTH, seed=0), model, accelerator, batch_size=3, seal={"name": "tiny"})
if resumed:
    accelerator.load_state(resumed[0])
for _ in range(loader.epoch, 2):
    for batch in loader:
        with accelerator.accumulate(model):
            accelerator.backward(model(**batch).loss)
            optimizer.step()
            optimizer.zero_grad()
        if (taken := taken + accelerator.sync_gradients) == int(steps):
            break
    else:
        continue
    break
accelerator.save_state(folder)
loader.seal(folder)
Path(f"{folder}.{accelerator.process_index}.json").write_text(json.dumps(seen))
accelerator.end_training()
