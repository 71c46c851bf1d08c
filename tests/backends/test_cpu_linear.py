import pytest
import torch

from pancasila.backends.engines.cpu_linear import quick_linear_layers

CPU = torch.device("cpu")


def operators_and_result(layer, rows):
    with torch.no_grad(), torch.profiler.profile() as profile, quick_linear_layers(CPU):
        result = layer(rows)
    return {event.key for event in profile.key_averages()}, result


@pytest.mark.skipif(not torch.backends.mkl.is_available(), reason="torch was built without MKL")
@pytest.mark.parametrize("bias", [True, False])
def test_a_long_prompt_goes_through_onednn_and_gives_the_same_numbers(bias):
    torch.manual_seed(0)
    layer, rows = torch.nn.Linear(24, 40, bias), torch.randn(50, 2, 24).transpose(0, 1)
    operators, result = operators_and_result(layer, rows)
    assert "mkldnn::_linear_pointwise" in operators
    torch.testing.assert_close(result, layer(rows))


@pytest.mark.parametrize(("count", "dtype"), [(3, torch.float32), (100, torch.float64)])
def test_a_few_rows_or_another_dtype_are_left_to_torch(count, dtype):
    layer, rows = torch.nn.Linear(24, 40, dtype=dtype), torch.ones(count, 24, dtype=dtype)
    operators, result = operators_and_result(layer, rows)
    assert "mkldnn::_linear_pointwise" not in operators
    assert torch.equal(result, layer(rows))
