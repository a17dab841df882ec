#include "ops/families.h"

/* clang-format off */
static const heft_op *const families[] = {
    /* Control flow and planning */
    heft_control_ops,
    heft_reorder_ops,
    heft_fused_elementwise_ops,

    /* Arithmetic */
    heft_unary_ops,
    heft_binary_ops,
    heft_logic_ops,
    heft_cast_ops,
    heft_softmax_ops,
    heft_reduce_ops,
    heft_normalize_ops,
    heft_loss_ops,
    heft_determinant_ops,
    heft_random_ops,
    heft_signal_ops,
    heft_quantize_ops,
    heft_bit_packing_ops,
    heft_gather_block_ops,
    heft_quantized_product_ops,
    heft_integer_product_ops,
    heft_microsoft_quantized_ops,
    heft_bert_layer_ops,
    heft_optimizer_ops,
    heft_lrn_ops,
    heft_gated_unit_ops,
    heft_gated_layer_ops,
    heft_diffusion_layer_ops,
    heft_hyper_connection_ops,
    heft_experimental_ops,
    heft_alias_ops,

    /* Shapes and data movement */
    heft_reshape_ops,
    heft_view_ops,
    heft_generate_ops,
    heft_concat_ops,
    heft_pad_ops,
    heft_gather_ops,
    heft_scatter_ops,
    heft_rearrange_ops,
    heft_filter_ops,

    /* Windows and sampling */
    heft_conv_ops,
    heft_separable_conv_ops,
    heft_pooling_ops,
    heft_channels_last_ops,
    heft_resize_ops,
    heft_grid_ops,
    heft_unpool_ops,
    heft_roi_ops,
    heft_suppression_ops,

    /* Products, recurrence and attention */
    heft_matmul_ops,
    heft_gemm_ops,
    heft_grouped_matmul_ops,
    heft_recurrent_ops,
    heft_einsum_ops,
    heft_distance_ops,
    heft_matmul_nbits_ops,
    heft_matmul_bnb4_ops,
    heft_expert_ops,
    heft_attention_ops,
    heft_microsoft_attention_ops,
    heft_grouped_attention_ops,
    heft_whole_attention_ops,
    heft_attention_mask_ops,
    heft_fused_attention_ops,
    heft_head_ops,
    heft_key_cache_ops,
    heft_rotary_ops,
    heft_linear_attention_ops,

    /* Containers, text and classical machine learning */
    heft_container_ops,
    heft_text_ops,
    heft_regex_ops,
    heft_ngram_ops,
    heft_murmur_hash_ops,
    heft_ml_feature_ops,
    heft_ml_label_ops,
    heft_ml_linear_ops,
    heft_ml_forest_ops,

};
/* clang-format on */

const heft_op *heft_op_find(const char *domain, const char *op_type)
{
    const heft_node wanted = {.domain = domain, .op_type = op_type};
    const char *start = domain[0] ? domain : op_type;
    for (int i = 0; i < HEFT_COUNT(families); i++)
        for (const heft_op *op = families[i]; op->name; op++)
            if (op->name[0] == start[0] && heft_node_is(&wanted, op->name))
                return op;
    return NULL;
}

const heft_op *heft_op_at(int index)
{
    for (int i = 0; i < HEFT_COUNT(families); i++)
        for (const heft_op *op = families[i]; op->name; op++)
            if (index-- == 0)
                return op;
    return NULL;
}
