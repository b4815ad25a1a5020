"""Hooks, custom functions, `data` and the gradient modes. Each program runs in PyTorch too, which gives the answer."""

import gc
import weakref

import pytest
import torch

import rushlight as rl
from oracle import assert_matches, from_source, load

PROGRAMS, MISTAKES = [], []


def program(function):
    PROGRAMS.append(function)
    return function


def mistake(message):
    return lambda function: MISTAKES.append(pytest.param(function, message, id=function.__name__))


def leaf(T, *values):
    return T.tensor(values or (1.0, -2.0, 3.0), requires_grad=True)


def function(T, forward, backward, **others):
    members = {"forward": forward, "backward": backward, **others}
    return type("Custom", (T.autograd.Function,), {name: staticmethod(f) for name, f in members.items()}).apply


def cube(T, mark=lambda backward: backward):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x**3

    return function(T, forward, mark(lambda ctx, g: 3 * ctx.saved_tensors[0] ** 2 * g))


@program
def hooks_run_in_order_on_the_whole_gradient(T):
    x, seen = leaf(T), []
    h = x * 2
    h.retain_grad()
    h.register_hook(lambda g: g + 1)
    h.register_hook(seen.append)
    h.register_hook(lambda g: g * 10)
    x.register_hook(lambda g: -g)
    (h * h + h[0]).sum().backward()
    return seen, h.grad, x.grad


@program
def hooks_are_removed(T):
    x, seen = leaf(T), []
    once = x.register_hook(lambda g: once.remove() or g * 5)
    with x.register_hook(seen.append):
        x.sum().backward()
    x.sum().backward()
    once.remove()
    return seen[0], len(seen), x.grad


@program
def hooks_change_what_grad_gives(T):
    x = leaf(T)
    h = x.exp()
    h.register_hook(lambda g: g * 2)
    x.register_hook(lambda g: g + 1)
    return [T.autograd.grad((h * h).sum(), each, retain_graph=True) for each in (x, h)], x.grad


@program
def a_hook_sees_the_contents_that_it_was_registered_on(T):
    x, seen = leaf(T), []
    h = x * 1
    h.register_hook(seen.append)
    h.mul_(3)
    h[1:].register_hook(seen.append)
    row = h[:2]
    row.register_hook(seen.append)
    (h.sum() + row.sum()).backward()
    return seen


@program
def a_leaf_keeps_its_hooks(T):
    x, seen = leaf(T), []
    x.register_hook(seen.append)
    x.requires_grad_(False).requires_grad_(True)
    y = (x * x).sum()
    del x
    y.backward()
    return seen


@program
def a_hook_is_differentiated(T):
    x = leaf(T)
    h = x * x
    h.register_hook(lambda g: g * x)
    (first,) = T.autograd.grad((h * h).sum(), x, create_graph=True)
    return first.detach(), T.autograd.grad(first.sum(), x)


@program
def a_leaf_is_told_of_its_grad(T):
    x, seen = leaf(T), []
    handle = x.register_post_accumulate_grad_hook(lambda p: seen.append((p is x, p.grad.clone())))
    (x * x + x).sum().backward()
    T.autograd.grad(x.sum(), x)
    x.sum().backward(inputs=[x])
    handle.remove()
    x.sum().backward()
    return seen


@program
def backward_fills_only_its_inputs(T):
    x, w = leaf(T), leaf(T)
    h = x * w
    h.retain_grad()
    (h * h).sum().backward(inputs=[x, h, x], retain_graph=True)
    T.autograd.backward(h, T.ones(3), inputs=x)
    return x.grad, w.grad, h.grad


@program
def grad_fills_a_retained_gradient(T):
    x = leaf(T)
    h = x * 2
    h.retain_grad()
    return T.autograd.grad((h * h).sum(), [x]), h.grad, x.grad, h.retains_grad


@program
def unused_inputs(T):
    x, w = leaf(T), leaf(T)
    grad = T.autograd.grad
    return grad(x.sum(), iter([x, w]), allow_unused=True), grad(x.sum(), [x, w], materialize_grads=True)


@program
def a_held_grad_outlives_its_leaf(T):
    x = leaf(T)
    (x * 2).sum().backward()
    held, loss = x.grad, (x * 3).sum()
    del x
    loss.backward()
    return held


@program
def writes_through_data_go_unnoticed(T):
    x, w = leaf(T), leaf(T)
    loss = (x * x * w).sum()
    x.data.mul_(2)
    x.data[0] += 1
    w.data.copy_(x)
    loss.backward()
    return x.detach(), x.grad, w.grad, x.data.requires_grad


@program
def data_is_assigned(T):
    x, seen = leaf(T), []
    x.register_hook(lambda g: seen.append(g.clone()))
    pending = (x * 2).sum()
    x.sum().backward()
    x.data = x.data - 0.1 * x.grad
    x.data += 1
    pending.backward()
    first = x.grad.clone()
    x.data, x.grad = T.ones(2, 2, dtype=T.float64), None
    (x * x).sum().backward()
    return first, seen, x.grad, x.is_leaf, x.requires_grad


@program
def the_data_of_a_result_is_assigned(T):
    x = leaf(T, 0.3, 1.6)
    y = x * 2
    y.data = y.data.round()
    (y * y).sum().backward()
    return y.detach(), x.grad


@program
def the_data_of_a_parameter_is_assigned(T):
    layer, x = T.nn.Linear(2, 1, bias=False), T.ones(1, 2)
    results = []
    for value in 1.0, 2.0, 3.0:
        layer.weight.data = T.full((1, 2), value)
        results.append(layer(x).detach())
    return results, [p.detach() for p in layer.parameters()], isinstance(layer.weight, T.nn.Parameter)


@program
def a_function_takes_anything(T):
    seen = []

    def forward(ctx, x, factor, y, unused=None):
        seen.append((ctx.needs_input_grad, T.is_grad_enabled()))
        ctx.save_for_backward(x, None, y)
        ctx.factor = factor
        return x * y * factor, "note"

    def backward(ctx, g, of_note):
        x, nothing, y = ctx.saved_tensors
        seen.append((nothing, of_note, x.requires_grad))
        return g * y * ctx.factor, None, g * x, None

    x = leaf(T)
    result, note = function(T, forward, backward)(x, 2.0, T.ones(2, 3))
    result.sum().backward()
    return x.grad, note, seen


@program
def a_function_is_differentiated_twice(T):
    def forward(ctx, x):
        y = x.exp()
        ctx.save_for_backward(y)
        return y

    x = leaf(T)
    y = function(T, forward, lambda ctx, g: g * ctx.saved_tensors[0])(x) + cube(T)(x)
    (first,) = T.autograd.grad(y.sum(), x, create_graph=True)
    return first.detach(), T.autograd.grad(first.sum(), x)


@program
def a_function_has_several_outputs(T):
    seen = []

    def forward(ctx, x, materialize):
        ctx.set_materialize_grads(materialize)
        sign = x.sign()
        ctx.mark_non_differentiable(sign)
        return x * 2, x * 3, sign, x.argmax()

    def backward(ctx, *gradients):
        seen.append(gradients)
        return gradients[0], None

    for materialize in True, False:
        outputs = function(T, forward, backward)(leaf(T), materialize)
        outputs[0].sum().backward()
    return seen, [y.requires_grad for y in outputs]


@program
def a_function_returns_its_input(T):
    x = leaf(T)
    y = function(T, lambda ctx, x: x, lambda ctx, g: -g)(x)
    (y * 2 + x).sum().backward()
    return x.grad, y is x, x.is_leaf


@program
def a_function_writes_in_place(T):
    def forward(ctx, x):
        ctx.mark_dirty(x.exp_())
        ctx.save_for_backward(x)
        return x

    exp_, x = function(T, forward, lambda ctx, g: g * ctx.saved_tensors[0]), leaf(T)
    whole, other = x * 1, x * 1
    same = exp_(whole) is whole
    exp_(other[1:])
    (whole + other * 2).sum().backward()
    return x.grad, same


@program
def a_function_sets_up_its_context_apart(T):
    def setup_context(ctx, inputs, output):
        ctx.power = inputs[1]
        ctx.save_for_backward(inputs[0], output)

    def backward(ctx, g):
        x, y = ctx.saved_tensors
        return g * ctx.power * y / x, None

    power, x = function(T, lambda x, power=2: x**power, backward, setup_context=setup_context), leaf(T)
    (power(x) + power(x, power=3)).sum().backward()
    return x.grad


@program
def a_function_runs_a_pass_of_its_own(T):
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return (x * w).sin()

    def backward(ctx, g):
        x = ctx.saved_tensors[0].detach().requires_grad_()
        with T.enable_grad():
            (x * w).sin().backward(g)
        return x.grad

    x, w = leaf(T), leaf(T)
    function(T, forward, backward)(x * w).sum().backward()
    return x.grad, w.grad


@program
def modes_nest(T):
    x, seen = leaf(T), []

    def note():
        seen.append(((x * 2).requires_grad, T.is_inference_mode_enabled()))

    for mode in T.no_grad, T.no_grad(), T.inference_mode, T.inference_mode(), T.set_grad_enabled(False):
        note()
        mode(note)()
        mode(T.enable_grad()(note))()
    with T.no_grad(), T.set_grad_enabled(True):
        note()
    with T.inference_mode(), T.inference_mode(False):
        note()
    T.set_grad_enabled(False)
    note()
    T.set_grad_enabled(True)
    return seen


@program
def a_mode_holds_only_inside_a_generator(T):
    @T.no_grad()
    def steps():
        try:
            given = yield T.is_grad_enabled()
            yield given
        except KeyError:
            yield T.is_grad_enabled()

    running = steps()
    return next(running), T.is_grad_enabled(), running.send(5), running.throw(KeyError()), T.is_grad_enabled()


@pytest.mark.parametrize("run", PROGRAMS)
def test_programs(run):
    assert_matches(run(rl), run(torch))


@mistake("doesn't require gradients")
def a_hook_on_a_constant(T):
    T.ones(1).register_hook(print)


@mistake("was computed from others")
def waiting_for_the_grad_of_a_result(T):
    (leaf(T) * 2).register_post_accumulate_grad_hook(print)


@mistake(r"given a float32\[3\] gradient, but returned a float32\[2\]")
def a_hook_that_changes_the_shape(T):
    x = leaf(T)
    x.register_hook(lambda g: g[1:])
    x.sum().backward()


@mistake("empty list of inputs")
def no_inputs(T):
    leaf(T).sum().backward(inputs=[])


@mistake("a view can't be detached in place")
def detaching_a_view(T):
    (leaf(T) * 2)[1:].detach_()


@mistake("was overwritten")
def a_write_through_a_detached_tensor(T):
    x = leaf(T)
    loss = (x * x).sum()
    x.detach().mul_(2)
    x.data.mul_(2)
    loss.backward()


@mistake("its data can't become int64")
def integer_data(T):
    leaf(T).data = T.arange(3)


@mistake("can't be added to")
def a_grad_of_the_old_shape(T):
    x = leaf(T)
    x.sum().backward()
    x.data = T.ones(5)
    x.sum().backward()


@mistake("returned 1 gradients for 2 inputs")
def too_few_gradients(T):
    function(T, lambda ctx, x, y: x * y, lambda ctx, g: g)(leaf(T), 2).sum().backward()


@mistake("input 1, which is no tensor")
def a_gradient_for_a_number(T):
    function(T, lambda ctx, x, y: x * y, lambda ctx, g: (g, g))(leaf(T), 2).sum().backward()


@mistake(r"float32\[2\] gradient for input 0")
def a_gradient_of_another_shape(T):
    function(T, lambda ctx, x: x * 2, lambda ctx, g: g[1:])(leaf(T)).sum().backward()


@mistake("saved tensor 0 .* was overwritten")
def overwriting_what_a_function_saved(T):
    h = leaf(T) * 1
    y = cube(T)(h)
    h.add_(1)
    y.sum().backward()


@mistake("earlier backward pass freed")
def a_second_pass(T):
    y = cube(T)(leaf(T)).sum()
    y.backward()
    y.backward()


@mistake("a leaf that requires gradients")
def a_dirty_leaf(T):
    function(T, lambda ctx, x: ctx.mark_dirty(x) or x.add_(1), lambda ctx, g: g)(leaf(T))


@mistake("can't be changed in place")
def writing_to_an_input_that_a_function_returned(T):
    function(T, lambda ctx, x: x, lambda ctx, g: g)(leaf(T) * 1).add_(1)


@mistake("once_differentiable")
def differentiating_twice_what_says_not_to(T):
    x = leaf(T)
    y = cube(T, T.autograd.function.once_differentiable)(x)
    T.autograd.grad((y * y).sum(), x, create_graph=True)[0].sum().backward()


@pytest.mark.parametrize("run, message", MISTAKES)
def test_mistakes(run, message):
    with pytest.raises(RuntimeError):
        run(torch)
    with pytest.raises(rl.Error, match=message):
        run(rl)


def test_an_exception_leaves_a_hook_as_itself():
    x = leaf(rl)
    x.register_hook(lambda g: {}["lost"])
    with pytest.raises(KeyError, match="lost"):
        x.sum().backward()
    assert rl.is_grad_enabled() and x.grad is None


def test_a_context_is_freed_with_its_result():
    contexts = []

    def forward(ctx, x):
        contexts.append(weakref.ref(ctx))
        ctx.output = x.exp()
        ctx.save_for_backward(ctx.output)
        return ctx.output

    gc.disable()
    try:
        y = function(rl, forward, lambda ctx, g: g)(leaf(rl))
        assert contexts[0]() is not None
        del y
        assert contexts[0]() is None
    finally:
        gc.enable()


def test_running_statistics_may_change_before_the_backward_pass():
    def gradients(T, trains_between):
        x, weight, statistics = T.arange(6.0).view(3, 2).requires_grad_(), leaf(T, 2.0, 3.0), T.ones(2, 2)
        y = T.nn.functional.batch_norm(x, *statistics, weight)
        if trains_between:
            T.nn.functional.batch_norm(x * 2, *statistics, weight, training=True)
        return T.autograd.grad((y * y).sum(), [x, weight])

    # PyTorch would read the new statistics, and give the gradient of something that was never computed.
    assert_matches(gradients(rl, True), gradients(torch, False))


@pytest.mark.parametrize(
    "action",
    [
        lambda x: cube(rl)(x),
        lambda x: x.register_hook(print),
        lambda x: setattr(x, "data", x * 2),
        lambda x: x.sum().backward(inputs=[x]),
        lambda x: rl.rand(2, generator=rl.Generator()),
    ],
)
def test_a_trace_refuses_what_it_would_lose(action):
    with pytest.raises(rl.UnsupportedError, match="a trace can't record"):
        rl.trace(lambda x: [action(x), x][1] * 2, leaf(rl))


def hooked_call(T, model, create_graph):
    """The second result is computed from the first, so part of the first's gradient arises inside the plan."""
    x, w, seen = leaf(T), leaf(T), []
    h = x * 2
    a, b = model(h, w)
    for factor, each in enumerate([w, h, a, b], 2):
        each.register_hook(lambda g, factor=factor: seen.append(g.detach().clone()) or g * factor)
    gradients = T.autograd.grad(a.sum() + (b * b).sum(), [x, w], create_graph=create_graph)
    again = T.autograd.grad(gradients[0].sum(), [x, w]) if create_graph else ()
    return [g.detach() for g in (*gradients, *again)], sorted(g.sum().item() for g in seen)


@pytest.mark.parametrize("create_graph", [False, True])
def test_hooks_on_the_inputs_and_results_of_a_plan(create_graph):
    reference = from_source("def f(h, w):\n    a = torch.tanh(h * w * 0.1)\n    return a, a.sin() * w")
    model = load(reference)
    assert all(step.plan is not None for step in model.profile(leaf(rl) * 2, leaf(rl)).steps)
    with torch.jit.optimized_execution(False):
        assert_matches(hooked_call(rl, model, create_graph), hooked_call(torch, reference, create_graph))


def test_a_pass_inside_a_plan_calls_the_hooks_of_its_inputs():
    model = load(from_source("def f(x):\n    return torch.autograd.grad([(x * x).sum()], [x])[0]"))
    x = leaf(rl)
    assert model(x).tolist() == [2, -4, 6]
    with x.register_hook(lambda g: g * 10):
        assert model(x).tolist() == [20, -40, 60]
    assert model(x).tolist() == [2, -4, 6]


@pytest.mark.parametrize("compile", [False, True])
@pytest.mark.parametrize(
    "body",
    [
        "(z * 2).sum().backward(); g = z.grad; (z * 3).sum().backward(); return g",
        "h = z * z; z.data.mul_(3.0); h.sum().backward(); return z.grad",
        "h = z * 2; h.retain_grad(); g = torch.autograd.grad([(h * h).sum()], [z]); return h.grad, g",
    ],
)
def test_model_code(body, compile):
    reference = from_source(
        f"def f(x):\n    z = (x + 1).requires_grad_(True)\n    {body.replace('; ', chr(10) + '    ')}"
    )
    with torch.jit.optimized_execution(False):
        assert_matches(load(reference, compile=compile)(rl.ones(2)), reference(torch.ones(2)))
