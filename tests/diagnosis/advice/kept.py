"""Memory that piles up, and each fix that the report advises for it."""

import collections
import copy

import torch
from scenarios import batch, fit, generate, lightning_module, llama, mlp, run, sgd, train, trainer
from torch import nn


def graphs(fix):
    model, total = mlp(), 0
    for _ in range(12):
        with torch.set_grad_enabled(fix != "no_grad"):
            loss = model(batch()).square().mean()
        total += loss.item() if fix == "item" else loss.detach() if fix == "detach" else loss


def retained_graphs(fix):
    cell, state = nn.GRUCell(1024, 1024, device="cuda"), batch(1024)
    for _ in range(12):
        state = cell(batch(1024), state.detach() if fix else state)
        state.mean().backward(retain_graph=not fix)


def kv_caches(fix):
    model, caches = llama(), collections.deque(maxlen={"": None, "drop": 0, "latest": 2}[fix])
    for _ in range(10):
        caches.append(generate(model, 8, 256, 2).past_key_values)


def models(fix):
    results = []
    for _ in range(5):
        model = mlp(2048)
        optimizer = sgd(model)
        for _ in range(3):
            train(model, optimizer, batch(64, 2048))
        results.append(None if fix == "drop" else model.cpu() if fix == "cpu" else model)


def weight_copies(fix):
    model, states = mlp(2048), collections.deque(maxlen=1 if fix == "best" else None)
    optimizer = sgd(model)
    for _ in range(5):
        for _ in range(3):
            train(model, optimizer, batch(64, 2048))
        if fix == "cpu":
            states.append({k: v.detach().cpu() for k, v in model.state_dict().items()})
        else:
            states.append(copy.deepcopy(model.state_dict()))


def gradients(fix):
    model, history = mlp(), []
    optimizer = sgd(model)
    for _ in range(16):
        train(model, optimizer, batch(64))
        grad = model[0][0].weight.grad
        history.append(grad.norm().item() if fix == "item" else grad.cpu() if fix else grad)


def pinned(fix):
    model, history = mlp(), []
    optimizer = sgd(model)
    for _ in range(16):
        pageable = torch.zeros(1024, 1024)
        rows = pageable.pin_memory()
        train(model, optimizer, rows.cuda())
        history.append({"": rows, "drop": None, "pageable": pageable}[fix])


def hook(fix):
    model, seen = mlp(), []
    keep = (lambda out: out.detach().cpu()) if fix == "cpu" else (lambda out: out.detach())
    handle = model[0][0].register_forward_hook(lambda _module, _args, out: seen.append(keep(out)))
    optimizer = sgd(model)
    for _ in range(12):
        train(model, optimizer, batch())
        if fix == "clear":
            seen.clear()
        elif fix == "remove":
            handle.remove()


def metric(fix, kind="classes"):
    import torchmetrics

    options = {"compute_on_cpu": fix == "cpu"}
    if kind == "classes":
        score = torchmetrics.AUROC("multiclass", num_classes=1024, validate_args=False, **options)
    else:
        score = torchmetrics.SpearmanCorrCoef(num_outputs=1024, **options)
    model, score = mlp(), score.cuda()
    target = batch() if kind != "classes" else torch.zeros(2048, dtype=torch.long, device="cuda")
    optimizer = sgd(model)
    for _ in range(5):
        for _ in range(3):
            output = train(model, optimizer, batch())
            score.update(output.detach(), target)
        if fix == "reset":
            score.reset()


def metric_of_outputs(fix):
    metric(fix, "values")


@torch.no_grad()
def view(fix):
    model, features = mlp(), []
    for _ in range(12):
        first = model(batch())[:, 0]

        if fix:
            first = first.clone()
        features.append(first)


def results(fix):
    model, outputs = mlp(), collections.deque(maxlen=2 if fix == "bound" else None)
    optimizer = sgd(model)
    for _ in range(12):
        output = train(model, optimizer, batch())
        outputs.append(
            output.mean().item()
            if fix == "item"
            else output.detach().cpu()
            if fix == "cpu"
            else output
        )


def lightning_outputs(fix):
    outputs = []

    class Module(lightning_module(nn.Linear(16, 4096))):
        def validation_step(self, batch, _index):
            output = self.net(batch[0])
            outputs.append(output.detach().cpu() if fix == "cpu" else output)

        def on_validation_epoch_end(self):
            if fix == "clear":
                outputs.clear()

    fit(Module(), 256, 4, max_epochs=5)


@torch.no_grad()
def gathered(fix):
    model = mlp()
    optimizer = sgd(model)
    for _ in range(2):
        with torch.enable_grad():
            train(model, optimizer, batch(8))
        keep = {"": lambda it: it, "cpu": lambda it: it.detach().cpu(), "reduce": torch.argmax}[fix]
        print(len([keep(model(batch())) for _ in range(50)]))


def predictions(fix, **arguments):
    reduce = (lambda logits, _labels: logits.argmax(-1)) if fix == "reduce" else None
    arguments |= {"eval_accumulation_steps": 1 if fix == "host" else None}
    options = {"compute_metrics": lambda _: {}, "preprocess_logits_for_metrics": reduce}
    trainer(llama(1, 4000), 48, arguments | {"per_device_eval_batch_size": 2}, **options).evaluate()


def listed_predictions(fix):
    predictions(fix, eval_do_concat_batches=False)


@torch.no_grad()
def concatenation(fix):
    model, features, pieces = mlp(), batch(0), []
    for _ in range(20):
        output = model(batch())
        if fix == "list":
            pieces.append(output.detach().cpu())
        else:
            features = torch.cat([features[-2048:] if fix == "latest" else features, output])


run(globals())
