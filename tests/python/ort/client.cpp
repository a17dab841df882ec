// An ordinary user of ONNX Runtime's C++ interface. It runs tests/data/ort/scaled.onnx, and then
// tries two things that fail.
#include <dlfcn.h>
#include <iostream>
#include <onnxruntime_cxx_api.h>

template <typename Attempt> static void report_failure(Attempt attempt)
{
    try {
        attempt();
    } catch (const Ort::Exception &failure) {
        std::cout << "code " << failure.GetOrtErrorCode() << ": " << failure.what() << "\n";
    }
}

int main(int, char **argv)
{
    Dl_info library;
    dladdr(reinterpret_cast<void *>(OrtGetApiBase()->GetApi), &library);
    std::cout << library.dli_fname << "\n";

    Ort::Env env(ORT_LOGGING_LEVEL_ERROR, "client");
    env.DisableTelemetryEvents();
    Ort::SessionOptions options;
    options.SetIntraOpNumThreads(1).SetGraphOptimizationLevel(ORT_ENABLE_ALL);
    Ort::Session session(env, argv[1], options);
    Ort::AllocatorWithDefaultOptions allocator;
    auto input = session.GetInputNameAllocated(0, allocator);
    auto output = session.GetOutputNameAllocated(0, allocator);
    auto shape = session.GetInputTypeInfo(0).GetTensorTypeAndShapeInfo().GetShape();
    shape[0] = 2;

    std::vector<float> numbers{1, 2, 3, 4};
    auto memory = Ort::MemoryInfo::CreateCpu(OrtArenaAllocator, OrtMemTypeDefault);
    auto x = Ort::Value::CreateTensor(memory, numbers.data(), numbers.size(), shape.data(), 2);
    const char *names[] = {input.get(), output.get()};
    auto results = session.Run(Ort::RunOptions{}, names, &x, 1, names + 1, 1);
    for (size_t i = 0; i < results[0].GetTensorTypeAndShapeInfo().GetElementCount(); i++)
        std::cout << results[0].GetTensorData<float>()[i] << " ";
    std::cout
        << session.GetModelMetadata().LookupCustomMetadataMapAllocated("rate", allocator).get()
        << "\n";

    report_failure([&] { session.Run(Ort::RunOptions{}, names + 1, &x, 1, names + 1, 1); });
    report_failure([] { Ort::LoraAdapter::CreateLoraAdapter("absent", nullptr); });
}
