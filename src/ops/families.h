/* The operator table, a list from each file. An entry with no name ends a list. */
#ifndef HEFT_OPS_FAMILIES_H
#define HEFT_OPS_FAMILIES_H

#include "ops/op.h"

/* Control flow and planning */
extern const heft_op heft_control_ops[];
extern const heft_op heft_reorder_ops[];
extern const heft_op heft_fused_elementwise_ops[];

/* Arithmetic */
extern const heft_op heft_unary_ops[];
extern const heft_op heft_binary_ops[];
extern const heft_op heft_logic_ops[];
extern const heft_op heft_cast_ops[];
extern const heft_op heft_softmax_ops[];
extern const heft_op heft_reduce_ops[];
extern const heft_op heft_normalize_ops[];
extern const heft_op heft_loss_ops[];
extern const heft_op heft_determinant_ops[];
extern const heft_op heft_random_ops[];
extern const heft_op heft_signal_ops[];
extern const heft_op heft_quantize_ops[];
extern const heft_op heft_bit_packing_ops[];
extern const heft_op heft_gather_block_ops[];
extern const heft_op heft_quantized_product_ops[];
extern const heft_op heft_integer_product_ops[];
extern const heft_op heft_microsoft_quantized_ops[];
extern const heft_op heft_bert_layer_ops[];
extern const heft_op heft_optimizer_ops[];
extern const heft_op heft_lrn_ops[];
extern const heft_op heft_gated_unit_ops[];
extern const heft_op heft_gated_layer_ops[];
extern const heft_op heft_diffusion_layer_ops[];
extern const heft_op heft_hyper_connection_ops[];
extern const heft_op heft_experimental_ops[];
extern const heft_op heft_alias_ops[];

/* Shapes and data movement */
extern const heft_op heft_reshape_ops[];
extern const heft_op heft_view_ops[];
extern const heft_op heft_generate_ops[];
extern const heft_op heft_concat_ops[];
extern const heft_op heft_pad_ops[];
extern const heft_op heft_gather_ops[];
extern const heft_op heft_scatter_ops[];
extern const heft_op heft_rearrange_ops[];
extern const heft_op heft_filter_ops[];

/* Windows and sampling */
extern const heft_op heft_conv_ops[];
extern const heft_op heft_separable_conv_ops[];
extern const heft_op heft_pooling_ops[];
extern const heft_op heft_channels_last_ops[];
extern const heft_op heft_resize_ops[];
extern const heft_op heft_grid_ops[];
extern const heft_op heft_unpool_ops[];
extern const heft_op heft_roi_ops[];
extern const heft_op heft_suppression_ops[];

/* Products, recurrence and attention */
extern const heft_op heft_matmul_ops[];
extern const heft_op heft_gemm_ops[];
extern const heft_op heft_grouped_matmul_ops[];
extern const heft_op heft_recurrent_ops[];
extern const heft_op heft_einsum_ops[];
extern const heft_op heft_distance_ops[];
extern const heft_op heft_matmul_nbits_ops[];
extern const heft_op heft_matmul_bnb4_ops[];
extern const heft_op heft_expert_ops[];
extern const heft_op heft_attention_ops[];
extern const heft_op heft_microsoft_attention_ops[];
extern const heft_op heft_grouped_attention_ops[];
extern const heft_op heft_whole_attention_ops[];
extern const heft_op heft_attention_mask_ops[];
extern const heft_op heft_fused_attention_ops[];
extern const heft_op heft_head_ops[];
extern const heft_op heft_key_cache_ops[];
extern const heft_op heft_rotary_ops[];
extern const heft_op heft_linear_attention_ops[];

/* Containers, text and classical machine learning */
extern const heft_op heft_container_ops[];
extern const heft_op heft_text_ops[];
extern const heft_op heft_regex_ops[];
extern const heft_op heft_ngram_ops[];
extern const heft_op heft_murmur_hash_ops[];
extern const heft_op heft_ml_feature_ops[];
extern const heft_op heft_ml_label_ops[];
extern const heft_op heft_ml_linear_ops[];
extern const heft_op heft_ml_forest_ops[];

#endif
