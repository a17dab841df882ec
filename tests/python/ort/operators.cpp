// A library of custom operators, written as ONNX Runtime's documents show.
#define ORT_API_MANUAL_INIT
#include <onnxruntime_cxx_api.h>
#include <onnxruntime_lite_custom_op.h>
#include <stdexcept>

// It has one form for each of two types, and throws for a negative number.
template <typename T> struct AddLength {
    AddLength(const OrtApi *, const OrtKernelInfo *info)
        : length(Ort::ConstKernelInfo(info).GetAttribute<std::string>("blob").size())
    {
        if (length == 0)
            throw std::length_error("the blob is empty");
    }

    void Compute(const Ort::Custom::Tensor<T> &x, Ort::Custom::Tensor<T> &y)
    {
        T *sums = y.Allocate(x.Shape());
        for (int64_t i = 0; i < x.NumberOfElement(); i++) {
            if (x.Data()[i] < 0)
                throw std::domain_error("a number is negative");
            sums[i] = x.Data()[i] + static_cast<T>(length);
        }
    }

    size_t length;
};

extern "C" OrtStatus *RegisterCustomOps(OrtSessionOptions *options, const OrtApiBase *base)
{
    Ort::InitApi(base->GetApi(ORT_API_VERSION));
    using Operator = std::unique_ptr<Ort::Custom::OrtLiteCustomOp>;
    const char *provider = "CPUExecutionProvider";
    static Operator floats{
        Ort::Custom::CreateLiteCustomOp<AddLength<float>>("AddLength", provider)};
    static Operator ints{
        Ort::Custom::CreateLiteCustomOp<AddLength<int64_t>>("AddLength", provider)};
    // It is never released, since sessions go on using it.
    Ort::CustomOpDomain domain{"test"};
    domain.Add(floats.get());
    domain.Add(ints.get());
    return Ort::GetApi().AddCustomOpDomain(options, domain.release());
}
