"""Programs that run out of memory on a card of 512 MiB, and each fix that the report advises."""

import torch
from scenarios import batch, fit, generate, lightning_module, llama, mlp, run, sgd, train, trainer
from torch import nn
from torch.utils.checkpoint import checkpoint


def long_generation(fix):
    generate(llama(4), 64 if fix == "fewer" else 512, 4, 10 if fix == "shorter" else 60)


class Attention(nn.Linear):
    keys = None

    def forward(self, x, window):
        new = super().forward(x)
        self.keys = new if self.keys is None else torch.cat([self.keys[:, -window:], new], dim=1)
        return new


@torch.no_grad()
def own_kv_cache(fix):
    layer = Attention(1024, 1024, device="cuda")
    x = batch(256 if fix == "fewer" else 2048)[:, None]
    for _ in range(60):
        x = layer(x, 8 if fix == "latest" else 1000)


def resume(load):
    model = mlp(4096, 3)
    state = load(model.state_dict())
    model.load_state_dict(state)
    train(model, sgd(model), batch(64, 4096))


def torch_load(fix):
    def load(state):
        torch.save(state, "model.pt")
        return torch.load("model.pt", map_location="cpu" if fix else None)

    resume(load)


def safetensors_load(fix):
    from safetensors.torch import load_file, save_file

    def load(state):
        save_file({name: weight.cpu() for name, weight in state.items()}, "model.safetensors")
        return load_file("model.safetensors", device="cpu" if fix else "cuda")

    resume(load)


def traceback(fix):
    def attempt(rows):
        features = batch(rows)
        return (features * 2).sum().item()

    errors = []
    try:
        attempt(80_000)
    except torch.OutOfMemoryError as error:
        errors.append(str(error) if fix else error)
    attempt(40_000)


def earlier_model(fix):
    first = mlp(4096)
    optimizer = sgd(first)
    train(first, optimizer, batch(64, 4096))
    if fix == "drop":
        del first, optimizer
    elif fix == "cpu":
        first.cpu()
    second = mlp(4096)
    train(second, sgd(second), batch(64, 4096))


def training(fix):
    model = mlp(256, 16)
    optimizer = sgd(model)
    pieces = 4 if fix == "batch" else 1
    for _ in range(2):
        optimizer.zero_grad()
        for _ in range(pieces):
            x = batch(16384 // pieces, 256)
            for part in [model[:4], model[4:8], model[8:12], model[12:]]:
                x = checkpoint(part, x, use_reentrant=False) if fix == "checkpoint" else part(x)
            x.mean().backward()
        optimizer.step()


def transformers_training(fix):
    model = llama(8, width=256)
    if fix:
        model.gradient_checkpointing_enable()
    ids = torch.full((16, 256), 5).cuda()
    model(ids, labels=ids).loss.backward()


def trainer_training(fix):
    pieces = 4 if fix == "batch" else 1
    arguments = {
        "per_device_train_batch_size": 16 // pieces,
        "gradient_accumulation_steps": pieces,
        "gradient_checkpointing": fix == "checkpoint",
    }
    trainer(llama(8, width=256), 32, arguments).train()


def lightning_training(fix):
    pieces = 4 if fix else 1
    module = lightning_module(nn.Sequential(nn.Linear(16, 256), *mlp(256, 16).cpu()))()
    fit(module, 16384 // pieces, pieces, max_epochs=1, accumulate_grad_batches=pieces)


def trainer_evaluation(fix):
    trainer(llama(1, 16000), 32, {"per_device_eval_batch_size": 4 if fix else 32}).evaluate()


def trainer_state(fix):
    model = llama(3, width=1024)
    if fix == "fewer":
        model.model.layers[:2].requires_grad_(False)
    arguments = {"optim": "adafactor"} if fix == "adafactor" else {}
    trainer(model, 4, arguments | {"per_device_train_batch_size": 1}).train()


def optimize(model, optimizer):
    for _ in range(2):
        train(model, optimizer, batch(8, 2048))


def state(fix):
    model = mlp(2048, 8)
    if fix == "fewer":
        model[:6].requires_grad_(False)
    kinds = {"adafactor": torch.optim.Adafactor, "sgd": torch.optim.SGD}
    optimize(model, kinds.get(fix, torch.optim.Adam)(model.parameters()))


def temporaries(fix):
    model = mlp(2048, 6)
    options = {"": {}, "fused": {"fused": True}, "loop": {"foreach": False}}[fix]
    optimize(model, torch.optim.Adam(model.parameters(), **options))


def parameters(fix):
    mlp(4096, 10, dtype=torch.bfloat16 if fix else torch.float32)


run(globals())
