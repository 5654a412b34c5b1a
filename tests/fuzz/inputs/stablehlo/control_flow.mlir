"builtin.module"() <{sym_name = "jit_control_flow"}> ({
  "func.func"() <{function_type = (tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xf32>), res_attrs = [{jax.result_info = "result[0]"}, {jax.result_info = "result[1]"}], sym_name = "main", sym_visibility = "public"}> ({
  ^bb0(%arg22: tensor<?x?xf32>):
    %49 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %50 = "stablehlo.get_dimension_size"(%arg22) <{dimension = 0 : i64}> : (tensor<?x?xf32>) -> tensor<i32>
    %51 = "stablehlo.get_dimension_size"(%arg22) <{dimension = 1 : i64}> : (tensor<?x?xf32>) -> tensor<i32>
    %52 = "stablehlo.compare"(%50, %49) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction GE>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "stablehlo.custom_call"(%52, %50) <{api_version = 2 : i32, call_target_name = "shape_assertion", has_side_effect = true}> {error_message = "{0} is too small."} : (tensor<i1>, tensor<i32>) -> ()
    %53 = "stablehlo.compare"(%51, %49) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction GE>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
    "stablehlo.custom_call"(%53, %50, %51) <{api_version = 2 : i32, call_target_name = "shape_assertion", has_side_effect = true}> {error_message = "{0} is too small."} : (tensor<i1>, tensor<i32>, tensor<i32>) -> ()
    %54:2 = "func.call"(%50, %51, %arg22) <{callee = @_wrapped_jax_export_main}> : (tensor<i32>, tensor<i32>, tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xf32>)
    "func.return"(%54#0, %54#1) : (tensor<?xf32>, tensor<?xf32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{jax.global_constant = "b"}, {jax.global_constant = "n"}, {}], function_type = (tensor<i32>, tensor<i32>, tensor<?x?xf32>) -> (tensor<?xf32>, tensor<?xf32>), res_attrs = [{jax.result_info = "result[0]"}, {jax.result_info = "result[1]"}], sym_name = "_wrapped_jax_export_main", sym_visibility = "private"}> ({
  ^bb0(%arg9: tensor<i32>, %arg10: tensor<i32>, %arg11: tensor<?x?xf32>):
    %21 = "stablehlo.constant"() <{value = dense<0.000000e+00> : tensor<f32>}> : () -> tensor<f32>
    %22 = "stablehlo.constant"() <{value = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
    %23 = "stablehlo.constant"() <{value = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %24 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %25 = "stablehlo.broadcast_in_dim"(%24) <{broadcast_dimensions = array<i64>}> : (tensor<i32>) -> tensor<1xi32>
    %26 = "stablehlo.reshape"(%arg10) : (tensor<i32>) -> tensor<1xi32>
    %27 = "stablehlo.concatenate"(%22, %26) <{dimension = 0 : i64}> : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %28 = "stablehlo.dynamic_gather"(%arg11, %25, %27) <{dimension_numbers = #stablehlo.gather<offset_dims = [0], collapsed_slice_dims = [0], start_index_map = [0]>, indices_are_sorted = true}> : (tensor<?x?xf32>, tensor<1xi32>, tensor<2xi32>) -> tensor<?xf32>
    %29 = "stablehlo.reshape"(%arg9) : (tensor<i32>) -> tensor<1xi32>
    %30 = "stablehlo.dynamic_broadcast_in_dim"(%21, %29) <{broadcast_dimensions = array<i64>}> : (tensor<f32>, tensor<1xi32>) -> tensor<?xf32>
    %31:4 = "stablehlo.while"(%arg11, %24, %28, %30) ({
    ^bb0(%arg18: tensor<?x?xf32>, %arg19: tensor<i32>, %arg20: tensor<?xf32>, %arg21: tensor<?xf32>):
      %48 = "stablehlo.compare"(%arg19, %arg9) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      "stablehlo.return"(%48) : (tensor<i1>) -> ()
    }, {
    ^bb0(%arg12: tensor<?x?xf32>, %arg13: tensor<i32>, %arg14: tensor<?xf32>, %arg15: tensor<?xf32>):
      %32 = "func.call"(%arg9, %arg10, %arg12, %arg13) <{callee = @dynamic_index_in_dim}> : (tensor<i32>, tensor<i32>, tensor<?x?xf32>, tensor<i32>) -> tensor<?xf32>
      %33 = "stablehlo.convert"(%arg10) : (tensor<i32>) -> tensor<i32>
      %34 = "stablehlo.compare"(%24, %24) <{compare_type = #stablehlo<comparison_type SIGNED>, comparison_direction = #stablehlo<comparison_direction LT>}> : (tensor<i32>, tensor<i32>) -> tensor<i1>
      %35 = "stablehlo.add"(%24, %33) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      %36 = "stablehlo.select"(%34, %35, %24) : (tensor<i1>, tensor<i32>, tensor<i32>) -> tensor<i32>
      %37 = "stablehlo.dynamic_slice"(%32, %36) <{slice_sizes = array<i64: 1>}> : (tensor<?xf32>, tensor<i32>) -> tensor<1xf32>
      %38 = "stablehlo.reshape"(%37) : (tensor<1xf32>) -> tensor<f32>
      %39 = "stablehlo.compare"(%38, %21) <{compare_type = #stablehlo<comparison_type FLOAT>, comparison_direction = #stablehlo<comparison_direction GT>}> : (tensor<f32>, tensor<f32>) -> tensor<i1>
      %40 = "stablehlo.convert"(%39) : (tensor<i1>) -> tensor<i32>
      %41 = "stablehlo.case"(%40) ({
        %47 = "stablehlo.multiply"(%arg14, %32) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        "stablehlo.return"(%47) : (tensor<?xf32>) -> ()
      }, {
        %46 = "stablehlo.add"(%arg14, %32) : (tensor<?xf32>, tensor<?xf32>) -> tensor<?xf32>
        "stablehlo.return"(%46) : (tensor<?xf32>) -> ()
      }) : (tensor<i32>) -> tensor<?xf32>
      %42 = "stablehlo.reduce"(%arg14, %21) <{dimensions = array<i64: 0>}> ({
      ^bb0(%arg16: tensor<f32>, %arg17: tensor<f32>):
        %45 = "stablehlo.add"(%arg16, %arg17) : (tensor<f32>, tensor<f32>) -> tensor<f32>
        "stablehlo.return"(%45) : (tensor<f32>) -> ()
      }) : (tensor<?xf32>, tensor<f32>) -> tensor<f32>
      %43 = "func.call"(%arg9, %arg10, %arg15, %42, %arg13) <{callee = @dynamic_update_index_in_dim}> : (tensor<i32>, tensor<i32>, tensor<?xf32>, tensor<f32>, tensor<i32>) -> tensor<?xf32>
      %44 = "stablehlo.add"(%arg13, %23) : (tensor<i32>, tensor<i32>) -> tensor<i32>
      "stablehlo.return"(%arg12, %44, %41, %43) : (tensor<?x?xf32>, tensor<i32>, tensor<?xf32>, tensor<?xf32>) -> ()
    }) : (tensor<?x?xf32>, tensor<i32>, tensor<?xf32>, tensor<?xf32>) -> (tensor<?x?xf32>, tensor<i32>, tensor<?xf32>, tensor<?xf32>)
    "func.return"(%31#2, %31#3) : (tensor<?xf32>, tensor<?xf32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{jax.global_constant = "b"}, {jax.global_constant = "n"}, {}, {}], function_type = (tensor<i32>, tensor<i32>, tensor<?x?xf32>, tensor<i32>) -> tensor<?xf32>, sym_name = "dynamic_index_in_dim", sym_visibility = "private"}> ({
  ^bb0(%arg5: tensor<i32>, %arg6: tensor<i32>, %arg7: tensor<?x?xf32>, %arg8: tensor<i32>):
    %2 = "stablehlo.constant"() <{value = dense<0> : tensor<1xi32>}> : () -> tensor<1xi32>
    %3 = "stablehlo.constant"() <{value = dense<0> : tensor<i32>}> : () -> tensor<i32>
    %4 = "stablehlo.constant"() <{value = dense<1> : tensor<1xi32>}> : () -> tensor<1xi32>
    %5 = "stablehlo.reshape"(%arg6) : (tensor<i32>) -> tensor<1xi32>
    %6 = "stablehlo.concatenate"(%4, %5) <{dimension = 0 : i64}> : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %7 = "stablehlo.concatenate"(%2, %2) <{dimension = 0 : i64}> : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %8 = "stablehlo.reshape"(%arg8) : (tensor<i32>) -> tensor<1xi32>
    %9 = "stablehlo.reshape"(%3) : (tensor<i32>) -> tensor<1xi32>
    %10 = "stablehlo.concatenate"(%8, %9) <{dimension = 0 : i64}> : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %11 = "stablehlo.reshape"(%arg5) : (tensor<i32>) -> tensor<1xi32>
    %12 = "stablehlo.reshape"(%arg6) : (tensor<i32>) -> tensor<1xi32>
    %13 = "stablehlo.concatenate"(%11, %12) <{dimension = 0 : i64}> : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %14 = "stablehlo.subtract"(%13, %6) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    %15 = "stablehlo.clamp"(%7, %10, %14) : (tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    %16 = "stablehlo.add"(%15, %6) : (tensor<2xi32>, tensor<2xi32>) -> tensor<2xi32>
    %17 = "stablehlo.concatenate"(%4, %4) <{dimension = 0 : i64}> : (tensor<1xi32>, tensor<1xi32>) -> tensor<2xi32>
    %18 = "stablehlo.real_dynamic_slice"(%arg7, %15, %16, %17) : (tensor<?x?xf32>, tensor<2xi32>, tensor<2xi32>, tensor<2xi32>) -> tensor<1x?xf32>
    %19 = "stablehlo.reshape"(%arg6) : (tensor<i32>) -> tensor<1xi32>
    %20 = "stablehlo.dynamic_reshape"(%18, %19) : (tensor<1x?xf32>, tensor<1xi32>) -> tensor<?xf32>
    "func.return"(%20) : (tensor<?xf32>) -> ()
  }) : () -> ()
  "func.func"() <{arg_attrs = [{jax.global_constant = "b"}, {jax.global_constant = "n"}, {}, {}, {}], function_type = (tensor<i32>, tensor<i32>, tensor<?xf32>, tensor<f32>, tensor<i32>) -> tensor<?xf32>, sym_name = "dynamic_update_index_in_dim", sym_visibility = "private"}> ({
  ^bb0(%arg0: tensor<i32>, %arg1: tensor<i32>, %arg2: tensor<?xf32>, %arg3: tensor<f32>, %arg4: tensor<i32>):
    %0 = "stablehlo.broadcast_in_dim"(%arg3) <{broadcast_dimensions = array<i64>}> : (tensor<f32>) -> tensor<1xf32>
    %1 = "stablehlo.dynamic_update_slice"(%arg2, %0, %arg4) : (tensor<?xf32>, tensor<1xf32>, tensor<i32>) -> tensor<?xf32>
    "func.return"(%1) : (tensor<?xf32>) -> ()
  }) : () -> ()
}) {jax.uses_shape_polymorphism = true, mhlo.num_partitions = 1 : i32, mhlo.num_replicas = 1 : i32} : () -> ()
