// The operator families. `RUSH_FAMILY(views)` stands for the function `define_views`, which is in `views.cpp`.
// Overloads of one name are tried in the order in which they are defined.

// aten/legacy
RUSH_FAMILY(old_meanings)
// aten/backward
RUSH_FAMILY(backward_operators)
// aten/linalg
RUSH_FAMILY(distances) RUSH_FAMILY(matrix_functions) RUSH_FAMILY(p_norms) RUSH_FAMILY(pivoted_factors)
RUSH_FAMILY(reflections) RUSH_FAMILY(solvers) RUSH_FAMILY(spectra) RUSH_FAMILY(triangles)
// aten/math
RUSH_FAMILY(arithmetic) RUSH_FAMILY(bitwise) RUSH_FAMILY(blas) RUSH_FAMILY(choices) RUSH_FAMILY(comparisons)
RUSH_FAMILY(complex_numbers) RUSH_FAMILY(contractions) RUSH_FAMILY(elementary) RUSH_FAMILY(extremes)
RUSH_FAMILY(fake_quantization) RUSH_FAMILY(formulas) RUSH_FAMILY(grouped_products) RUSH_FAMILY(moments)
RUSH_FAMILY(powers) RUSH_FAMILY(products) RUSH_FAMILY(rounding) RUSH_FAMILY(scans) RUSH_FAMILY(signs) RUSH_FAMILY(sums)
// aten/nn
RUSH_FAMILY(activations) RUSH_FAMILY(attention) RUSH_FAMILY(backward_primitives) RUSH_FAMILY(batch_norm)
RUSH_FAMILY(boxes) RUSH_FAMILY(convolutions) RUSH_FAMILY(deform_conv) RUSH_FAMILY(grid_sample) RUSH_FAMILY(layer_norm)
RUSH_FAMILY(losses) RUSH_FAMILY(margin_losses) RUSH_FAMILY(packed_sequences) RUSH_FAMILY(pool_indices)
RUSH_FAMILY(pools) RUSH_FAMILY(recurrent) RUSH_FAMILY(resample) RUSH_FAMILY(roi_align) RUSH_FAMILY(roi_pool)
RUSH_FAMILY(separable_blocks) RUSH_FAMILY(softmax) RUSH_FAMILY(time_loops) RUSH_FAMILY(transformer)
RUSH_FAMILY(upsample) RUSH_FAMILY(ctc) RUSH_FAMILY(padded_batches)
// builtins
RUSH_FAMILY(builtins) RUSH_FAMILY(characters) RUSH_FAMILY(dicts) RUSH_FAMILY(formatting) RUSH_FAMILY(lists)
RUSH_FAMILY(math_module) RUSH_FAMILY(numbers) RUSH_FAMILY(properties) RUSH_FAMILY(strings)
// quantized
RUSH_FAMILY(calibrated) RUSH_FAMILY(compressed) RUSH_FAMILY(prepacked)
RUSH_FAMILY(affine) RUSH_FAMILY(decomposed) RUSH_FAMILY(integer_matmuls)
RUSH_FAMILY(byte_primitives) RUSH_FAMILY(integer_products) RUSH_FAMILY(quantized_arithmetic)
RUSH_FAMILY(quantized_convolutions) RUSH_FAMILY(quantized_embeddings) RUSH_FAMILY(quantized_functions)
RUSH_FAMILY(quantized_linear) RUSH_FAMILY(quantized_recurrent) RUSH_FAMILY(quantizers)
// aten/random
RUSH_FAMILY(distributions) RUSH_FAMILY(dropouts) RUSH_FAMILY(samplers) RUSH_FAMILY(variates)
// aten/signal
RUSH_FAMILY(fft_primitives) RUSH_FAMILY(fourier) RUSH_FAMILY(short_time)
// aten/special
RUSH_FAMILY(float_parts) RUSH_FAMILY(polynomials) RUSH_FAMILY(special_functions)
// aten/statistics
RUSH_FAMILY(differences) RUSH_FAMILY(histograms) RUSH_FAMILY(observations) RUSH_FAMILY(quantiles) RUSH_FAMILY(segments)
// aten/tensor
RUSH_FAMILY(assignments) RUSH_FAMILY(blocks) RUSH_FAMILY(copies) RUSH_FAMILY(diagonals) RUSH_FAMILY(embeddings)
RUSH_FAMILY(factories) RUSH_FAMILY(gathers) RUSH_FAMILY(joins) RUSH_FAMILY(masks) RUSH_FAMILY(padding)
RUSH_FAMILY(rearrangements) RUSH_FAMILY(repeats) RUSH_FAMILY(reshapes) RUSH_FAMILY(scatters) RUSH_FAMILY(searches)
RUSH_FAMILY(sorts) RUSH_FAMILY(spacings) RUSH_FAMILY(splits) RUSH_FAMILY(storages) RUSH_FAMILY(unique)
RUSH_FAMILY(views)
